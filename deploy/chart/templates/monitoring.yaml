{{- /* The files select job="tiphys". A PodMonitor's job label includes its namespace, which distinguishes releases. */}}
{{- $job := printf "%s/tiphys" .Release.Namespace }}

{{- if .Values.monitoring.podMonitor }}
{{- $endpoint := include "tiphys.metricsEndpoint" . | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- merge (include "tiphys.metadata" . | fromYaml) (pick .Values.monitoring "labels") | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tiphys.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      path: {{ $endpoint.path | quote }}
      {{- if $endpoint.secure }}
      scheme: https
      # Each replica generates a self-signed certificate.
      tlsConfig: { insecureSkipVerify: true }
      {{- end }}
{{- end }}

{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (include "tiphys.metadata" . | fromYaml) (pick .Values.monitoring "labels") | toYaml | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace `job="tiphys"` (printf "job=%q" $job) | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tiphys-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tiphys.selector" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  tiphys.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
