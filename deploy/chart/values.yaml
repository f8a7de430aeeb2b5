# See docs/guides/operating.md. Objects have fixed names, so install at most one release per namespace.

images:
  # Required. deploy/Dockerfile builds both images: they are not published to a public registry.
  controller: ""
  executor: ""
  # pullPolicy and pullSecrets apply to the controller. Step pods pull the executor with their own imagePullSecrets.
  pullPolicy: IfNotPresent
  pullSecrets: []

temporal:
  # Required: the frontend address, as HOST:PORT.
  address: ""
  # The Temporal namespace, which must already exist.
  namespace: default
  # A Secret with the key `api-key`.
  apiKeySecret: ""
  # A Secret with the keys `tls.crt` and `tls.key`, for mutual TLS.
  clientCertificateSecret: ""
  # A Secret with the key `ca.crt`, which replaces the system CA certificates.
  authoritySecret: ""
  # The name in the server's certificate, if it differs from the host in `address`.
  serverName: ""
  # true or false. By default, TLS is enabled if any of the four preceding values is set.
  tls: null
  # Serves the Nexus service on this task queue. Its callers can run any WorkflowTemplate annotated tiphys.io/nexus: "true".
  nexusTaskQueue: ""
  # Lets anyone who can cancel a workflow in Temporal stop its Workflow, regardless of Kubernetes RBAC.
  allowCancel: false

# The name of the settings ConfigMap, which does not have to exist.
configMap: workflow-controller-configmap
# If not empty, the release creates that ConfigMap. Leave this empty to keep using Argo's.
# See docs/reference/configuration.md.
settings: {}

# Manage only the release's namespace, with no cluster-wide permissions.
namespaced: false
# Like `namespaced`, but manages the given namespace.
managedNamespace: ""

# The memoization caches that all namespaces share, or ["*"] for every cache. See docs/reference/templates.md.
sharedCaches: []

# Steps that run a Temporal workflow, activity or Nexus operation. See docs/guides/temporal.md.
temporalSteps:
  # Each is K8S_NAMESPACE=TASK_QUEUE or K8S_NAMESPACE=ENDPOINT, with globs. The default is to deny.
  allowTaskQueues: []
  allowNexusEndpoints: []
  # Each is TASK_QUEUE=URL: the codec server of the workers on that task queue or Nexus endpoint.
  remoteCodecs: []
  # The time that a canceled step has to close, before it is terminated.
  graceSeconds: 30

crds:
  # Installs the missing CRDs. Set to false if you lack permission to read CRDs.
  install: true

rbac:
  # Secrets in the release's namespace that the controller may read, such as those that `persistence` names.
  secrets: []
  # Service accounts of steps, by namespace, that are granted permission to report outputs.
  # Argo's `executor` role grants the same permission.
  stepAccounts: {}
  # The subjects that may access the history port, which serves only the Workflows that the caller can read.
  historyReaders:
    - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated" }

codec:
  # Decodes payloads for Temporal's UI, on port 8081. Requires cluster-wide permission to create TokenReviews.
  enabled: false
  origins: []

monitoring:
  # podMonitor and alerts require the CRDs of the Prometheus Operator.
  podMonitor: false
  alerts: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # Labels by which your Prometheus selects the PodMonitor and the PrometheusRule.
  labels: {}
  # The controller's metrics endpoint. Must match `metricsConfig` if the release does not manage the ConfigMap.
  endpoint: { port: 9090, path: /metrics, secure: true }

# All replicas are active: there is no leader election.
replicas: 2
resources:
  requests: { cpu: 250m, memory: 512Mi }
  limits: { memory: 2Gi }
logLevel: info

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
# For a cloud identity with which the controller reads entrypoints from ECR, Artifact Registry or ACR.
serviceAccountAnnotations: {}
podLabels: {}
podAnnotations: {}
# The image's user is 1000. runAsUser is not set, because OpenShift assigns its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
