# Made by `npm run manifests`: do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tiphys
  namespace: "argo"
  labels:
    app.kubernetes.io/name: tiphys
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: tiphys
  name: tiphys-argo-workflows
rules:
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
  - apiGroups: [argoproj.io]
    resources: [clusterworkflowtemplates]
    verbs: [get]
  # To read the label that limits a namespace's parallelism.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: tiphys
  name: tiphys-argo-workflows
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tiphys-argo-workflows
subjects:
  - kind: ServiceAccount
    name: tiphys
    namespace: argo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: tiphys
  name: tiphys
  namespace: argo
rules:
  # Settings, memoization caches and the drain state.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["tiphys-payload-keys"]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: tiphys
  name: tiphys-history
  namespace: argo
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["tiphys:history"]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: tiphys
  name: tiphys
  namespace: argo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tiphys
subjects:
  - kind: ServiceAccount
    name: tiphys
    namespace: argo
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: tiphys
  name: tiphys-history
  namespace: argo
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tiphys-history
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
