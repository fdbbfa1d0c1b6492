{{- define "calibrant.monitoringMetadata" -}}
name: {{ include "calibrant.name" . }}
labels:
  {{- include "calibrant.labels" (list . "monitoring") | nindent 2 }}
  {{- with .Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "calibrant.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "calibrant.selector" (list . "server") | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.monitoring.interval }}
      authorization:
        credentials:
          name: {{ include "calibrant.secret" . | quote }}
          key: monitor-token
{{- end }}

{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "calibrant.monitoringMetadata" . | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "calibrant.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  calibrant.json: | {{- .Files.Get "files/grafana.json" | nindent 4 }}
{{- end }}
