apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tiphys.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # A replica that cannot start must not block a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "tiphys.selector" . | nindent 6 }}
