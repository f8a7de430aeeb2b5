# Build from the repository root. Targets: controller, executor, executor-root. See docs/guides/operating.md.
#   docker buildx build -f deploy/Dockerfile --platform linux/amd64,linux/arm64 --target controller .

FROM node:26-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends busybox-static && rm -rf /var/lib/apt/lists/*
# The executor runs kubectl for resource templates.
COPY --from=registry.k8s.io/kubectl:v1.34.1 /bin/kubectl /usr/local/bin/kubectl
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm run executor:rootfs -- /out/executor && sh deploy/add-licences.sh /out/executor

FROM build AS pruned
# Temporal's SDK includes a native library for each platform.
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
  && find node_modules/@temporalio/core-bridge/releases -mindepth 1 -maxdepth 1 \
    ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} +

# Runs as root, like Argo's default executor. scripts/executor-rootfs.ts reads this stage's ENV and ENTRYPOINT.
FROM scratch AS executor-root
COPY --from=build /out/executor /
ENV PATH=/usr/bin HOME=/tmp GIT_EXEC_PATH=/usr/lib/git-core SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
ENTRYPOINT ["node", "/opt/tiphys/executor.js"]

FROM executor-root AS executor
USER 8737:8737

FROM build AS compose-seed
RUN node scripts/compose-seed.ts /out/executor /out/seed

# For docker-compose.yml: k3s, which applies the manifests and imports the images in its data directory.
FROM rancher/k3s:v1.34.1-k3s1 AS compose-kubernetes
COPY --from=compose-seed /out/seed /seed
ENTRYPOINT ["/bin/sh", "-c", "cp -R /seed/. /var/lib/rancher/k3s/ && exec k3s \"$@\"", "sh"]

# Temporal's SDK requires glibc, and the system CA certificates for TLS.
FROM node:26-bookworm-slim AS controller
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
WORKDIR /opt/tiphys
COPY --from=pruned /src/node_modules node_modules
COPY --from=build /src/package.json /src/LICENSE ./
COPY --from=build /src/dist dist
USER 1000:1000
ENTRYPOINT ["node", "/opt/tiphys/dist/tiphys.js"]
CMD ["controller"]
