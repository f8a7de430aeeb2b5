{{- define "tiphys.selector" -}}
app.kubernetes.io/name: tiphys
{{- end }}

{{/* The metadata of an object that is named `tiphys`, in the release's namespace. */}}
{{- define "tiphys.metadata" -}}
name: tiphys
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tiphys.selector" . | nindent 2 }}
{{- end }}

{{/* The managed namespace, or empty if the controller manages all namespaces. */}}
{{- define "tiphys.servedNamespace" -}}
{{ .Values.managedNamespace | default (ternary .Release.Namespace "" .Values.namespaced) }}
{{- end }}

{{- define "tiphys.metricsEndpoint" -}}
{{ mergeOverwrite (deepCopy .Values.monitoring.endpoint) (.Values.settings.metricsConfig | default dict) | toYaml }}
{{- end }}

{{/* A role and its binding, from `name`, `rules` and `subjects`. Without `namespace`, they are cluster-scoped. */}}
{{- define "tiphys.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := dict "name" .name "labels" (include "tiphys.selector" . | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  {{- toYaml .subjects | nindent 2 }}
{{- end }}
