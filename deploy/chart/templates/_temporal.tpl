{{- define "tiphys.temporalEnv" -}}
- name: TEMPORAL_ADDRESS
  value: {{ .address | quote }}
- name: TEMPORAL_NAMESPACE
  value: {{ .namespace | quote }}
{{- if kindIs "bool" .tls }}
- name: TEMPORAL_TLS
  value: {{ .tls | quote }}
{{- end }}
{{- with .serverName }}
- name: TEMPORAL_TLS_SERVER_NAME
  value: {{ . | quote }}
{{- end }}
{{- with .apiKeySecret }}
- name: TEMPORAL_API_KEY
  valueFrom:
    secretKeyRef: { name: {{ . | quote }}, key: api-key }
{{- end }}
{{- if .clientCertificateSecret }}
- name: TEMPORAL_TLS_CLIENT_CERT_PATH
  value: /etc/tiphys/temporal/tls.crt
- name: TEMPORAL_TLS_CLIENT_KEY_PATH
  value: /etc/tiphys/temporal/tls.key
{{- end }}
{{- if .authoritySecret }}
- name: TEMPORAL_TLS_SERVER_CA_CERT_PATH
  value: /etc/tiphys/temporal/ca.crt
{{- end }}
{{- end }}

{{- /* Certificates are mounted, because the kubelet updates Secret volumes but not environment variables. */}}
{{- define "tiphys.temporalVolumes" -}}
{{- if or .clientCertificateSecret .authoritySecret }}
- name: temporal-tls
  projected:
    sources:
      {{- with .clientCertificateSecret }}
      - secret: { name: {{ . | quote }}, items: [{ key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }] }
      {{- end }}
      {{- with .authoritySecret }}
      - secret: { name: {{ . | quote }}, items: [{ key: ca.crt, path: ca.crt }] }
      {{- end }}
{{- end }}
{{- end }}

{{- define "tiphys.temporalVolumeMounts" -}}
{{- if or .clientCertificateSecret .authoritySecret }}
- { name: temporal-tls, mountPath: /etc/tiphys/temporal, readOnly: true }
{{- end }}
{{- end }}
