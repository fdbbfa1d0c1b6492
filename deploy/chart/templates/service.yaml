apiVersion: v1
kind: Service
metadata:
  name: {{ include "calibrant.name" . }}
  labels: {{- include "calibrant.labels" (list . "server") | nindent 4 }}
  annotations: {{ .Values.service.annotations | default dict | toJson }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "calibrant.selector" (list . "server") | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
