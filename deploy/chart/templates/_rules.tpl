{{/* The controller's permissions in the namespaces of workflows. */}}
{{- define "tiphys.rules.workflows" }}
- apiGroups: [argoproj.io]
  resources: [workflows]
  verbs: [create, get, list, watch, patch, delete]
- apiGroups: [argoproj.io]
  resources: [cronworkflows]
  verbs: [get, list, watch, patch]
# Some clusters require this permission to set blockOwnerDeletion in an owner reference.
- apiGroups: [argoproj.io]
  resources: [workflows/finalizers, cronworkflows/finalizers]
  verbs: [update]
- apiGroups: [argoproj.io]
  resources: [workflowtemplates]
  verbs: [get]
# Outputs of steps, and the chunks of a status that does not fit in its Workflow.
- apiGroups: [argoproj.io]
  resources: [workflowtaskresults]
  verbs: [create, get, list, watch, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [create, get, list, watch, patch, delete]
# Parameters, semaphores, artifact repositories and executor plugins; `create` is for scripts and arguments over 128 KiB.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create, get, list, watch]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [create, get, patch, delete]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [create, get, delete]
{{- if not (include "tiphys.servedNamespace" .) }}
- apiGroups: [argoproj.io]
  resources: [clusterworkflowtemplates]
  verbs: [get]
# To read the label that limits a namespace's parallelism.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{/* The controller's permissions in the release's namespace. */}}
{{- define "tiphys.rules.own" }}
# Settings, memoization caches and the drain state.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create, get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ prepend .Values.rbac.secrets "tiphys-payload-keys" | toJson }}
  verbs: [get]
# The first replica creates tiphys-payload-keys. RBAC cannot restrict `create` by resource name.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
# The next two rules are used to check whether Argo's controller has stopped.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}

{{- define "tiphys.rules.codec" }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}

{{/* The permissions that `tiphys history` requires. */}}
{{- define "tiphys.rules.history" }}
- apiGroups: [""]
  resources: [services/proxy]
  resourceNames: ["tiphys:history"]
  verbs: [create]
{{- end }}

{{/* The executor's permissions, granted to a step's service account. */}}
{{- define "tiphys.rules.steps" }}
- apiGroups: [argoproj.io]
  resources: [workflowtaskresults]
  verbs: [create, patch]
{{- end }}
