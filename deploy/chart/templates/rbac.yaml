apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tiphys.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}

{{- $releaseNamespace := .Release.Namespace }}
{{- $controller := list (dict "kind" "ServiceAccount" "name" "tiphys" "namespace" $releaseNamespace) }}

{{- include "tiphys.grant" (dict
  "name" "tiphys" "namespace" $releaseNamespace "subjects" $controller "rules" (include "tiphys.rules.own" .)) }}

{{- /* Names used outside the release's namespace include that namespace, to avoid collisions. */}}
{{- include "tiphys.grant" (dict
  "name" (printf "tiphys-%s-workflows" $releaseNamespace) "namespace" (include "tiphys.servedNamespace" .)
  "subjects" $controller "rules" (include "tiphys.rules.workflows" .)) }}

{{- if .Values.codec.enabled }}
{{- include "tiphys.grant" (dict
  "name" (printf "tiphys-%s-codec" $releaseNamespace)
  "subjects" $controller "rules" (include "tiphys.rules.codec" .)) }}
{{- end }}

{{- with .Values.rbac.historyReaders }}
{{- include "tiphys.grant" (dict
  "name" "tiphys-history" "namespace" $releaseNamespace "subjects" . "rules" (include "tiphys.rules.history" $)) }}
{{- end }}

{{- range $namespace, $names := .Values.rbac.stepAccounts }}
{{- $accounts := list }}
{{- range $names }}{{ $accounts = append $accounts (dict "kind" "ServiceAccount" "name" . "namespace" $namespace) }}{{ end }}
{{- include "tiphys.grant" (dict
  "name" (printf "tiphys-%s-steps" $releaseNamespace) "namespace" $namespace
  "subjects" $accounts "rules" (include "tiphys.rules.steps" $)) }}
{{- end }}
