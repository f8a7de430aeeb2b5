# A complete single-host installation, for evaluating Tiphys: see docs/guides/operating.md.
# The passwords are public and Temporal has no authentication, so every port is published on loopback only.
name: tiphys

x-checked-often: &checked-often
  interval: 3s
  timeout: 5s
  retries: 100

services:
  tiphys:
    build: { context: ., dockerfile: deploy/Dockerfile, target: controller }
    command: [controller, --temporal-address=temporal:7233, --executor-image=tiphys/executor:compose]
    # k3s writes a kubeconfig for 127.0.0.1.
    network_mode: service:kubernetes
    environment:
      KUBECONFIG: /kube/config
    volumes: ["kubeconfig:/kube:ro"]
    restart: on-failure
    read_only: true
    cap_drop: [ALL]
    healthcheck:
      <<: *checked-often
      test: [CMD, node, -e, "fetch('http://127.0.0.1:6060/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    depends_on:
      kubernetes: { condition: service_healthy }
      minio: { condition: service_healthy }
      temporal-namespace: { condition: service_completed_successfully }

  kubernetes:
    build: { context: ., dockerfile: deploy/Dockerfile, target: compose-kubernetes }
    command:
      - server
      - --disable=traefik,servicelb,metrics-server
      - --write-kubeconfig=/kube/config
      - --write-kubeconfig-mode=644
    # The hostname is the node's name, which must not change when the container is recreated.
    hostname: kubernetes
    # The kubelet requires a privileged container.
    privileged: true
    tmpfs: [/run, /var/run]
    environment:
      KUBECONFIG: /kube/config
    volumes: ["kubernetes:/var/lib/rancher/k3s", "kubernetes-node:/etc/rancher/node", "kubeconfig:/kube"]
    ports: ["127.0.0.1:6443:6443"]
    healthcheck:
      <<: *checked-often
      test:
        - CMD-SHELL
        - kubectl -n argo get workflows && kubectl -n argo get configmap/workflow-controller-configmap
          && kubectl -n argo wait --for=condition=Available --timeout=1s deployment/controller-address

  minio:
    # A community build: MinIO's own images can no longer be pulled without an account.
    image: pgsty/minio:RELEASE.2026-08-04T00-00-00Z
    entrypoint: [sh, -c, "mkdir -p /data/artifacts && exec minio server /data --console-address :9001"]
    environment:
      MINIO_ROOT_USER: tiphys
      MINIO_ROOT_PASSWORD: tiphys-trial
    volumes: ["minio:/data"]
    networks:
      default: { ipv4_address: 172.30.87.200 }
    ports: ["127.0.0.1:9000:9000", "127.0.0.1:9001:9001"]
    healthcheck:
      <<: *checked-often
      test: [CMD, mc, ready, local]

  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: temporal
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checked-often
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_PASSWORD: temporal
    entrypoint:
      - sh
      - -ec
      - |
        prepare() {
          temporal-sql-tool --database "$$1" create-database
          temporal-sql-tool --database "$$1" setup-schema --version 0.0
          temporal-sql-tool --database "$$1" update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.0
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: temporal
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/default-limits.yaml
    configs:
      - { source: default-limits, target: /etc/temporal/default-limits.yaml }
    ports: ["127.0.0.1:7233:7233"]
    healthcheck:
      <<: *checked-often
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
    depends_on:
      temporal-schema: { condition: service_completed_successfully }

  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint:
      - sh
      - -c
      - |
        for _ in $$(seq 60); do
          temporal operator namespace describe --namespace default && exit
          temporal operator namespace create --namespace default --retention 72h || sleep 2
        done
        exit 1
    depends_on:
      temporal: { condition: service_healthy }

  temporal-ui:
    image: temporalio/ui:2.49.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    healthcheck:
      <<: *checked-often
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
    depends_on:
      temporal: { condition: service_healthy }

configs:
  default-limits:
    content: "{}"

networks:
  default:
    ipam:
      config: [{ subnet: 172.30.87.0/24 }]

volumes:
  kubeconfig:
  kubernetes:
  kubernetes-node:
  minio:
  postgres:
