# `tiphys history` finds the controller by this Service's name and port name.
apiVersion: v1
kind: Service
metadata:
  {{- include "tiphys.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "tiphys.selector" . | nindent 4 }}
  ports:
    - { name: history, port: 6061, targetPort: history }
    {{- if .Values.codec.enabled }}
    - { name: codec, port: 8081, targetPort: codec }
    {{- end }}
