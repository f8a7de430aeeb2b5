{{- with .Values.settings }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- set (include "tiphys.metadata" $ | fromYaml) "name" $.Values.configMap | toYaml | nindent 2 }}
data:
  config: |
    {{- toYaml . | nindent 4 }}
{{- end }}
