{{- if not .Values.existingSecret }}
{{- $name := include "calibrant.name" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "calibrant.labels" (list . "server") | nindent 4 }}
data:
  {{- range list "admin-token" "write-token" "read-token" "monitor-token" "redis-password" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
