{{/* Short enough for the suffixes that a CronJob and a StatefulSet add. Always holds "calibrant",
     which is how the alert rules find the job. */}}
{{- define "calibrant.name" -}}
{{- $name := .Release.Name -}}
{{- if not (contains "calibrant" $name) }}{{ $name = printf "%s-calibrant" $name }}{{ end -}}
{{- if or (gt (len $name) 40) (not (regexMatch "^[a-z][a-z0-9-]*$" $name)) -}}
{{- $name = printf "calibrant-%s" (sha256sum .Release.Name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "calibrant.selector" -}}
app.kubernetes.io/name: calibrant
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "calibrant.labels" -}}
{{ include "calibrant.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "calibrant.secret" -}}
{{ .Values.existingSecret | default (include "calibrant.name" .) }}
{{- end }}

{{/* An environment variable from the Secret. Takes (list $ variable key). */}}
{{- define "calibrant.secretEnv" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef:
      name: {{ include "calibrant.secret" (first .) | quote }}
      key: {{ last . }}
{{- end }}

{{- define "calibrant.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* What every pod shares. */}}
{{- define "calibrant.pod" -}}
# A Service named calibrant would otherwise set CALIBRANT_PORT to a tcp:// address.
enableServiceLinks: false
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
  {{- with .Values.podSecurityContext }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
nodeSelector: {{ .Values.nodeSelector | default dict | toJson }}
tolerations: {{ .Values.tolerations | default list | toJson }}
{{- end }}

{{- define "calibrant.confined" -}}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: { drop: [ALL] }
{{- end }}

{{/* Takes a volume's values. */}}
{{- define "calibrant.claimSpec" -}}
accessModes: [ReadWriteOnce]
{{- with .storageClass }}
storageClassName: {{ quote . }}
{{- end }}
resources:
  requests:
    storage: {{ .size }}
{{- end }}

{{/* A claim that outlives the release, unless one was given. Takes (list $ component volume). */}}
{{- define "calibrant.claim" -}}
{{- if not (last .).existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "calibrant.claimName" . }}
  labels: {{- include "calibrant.labels" (initial .) | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec: {{- include "calibrant.claimSpec" (last .) | nindent 2 }}
{{- end }}
{{- end }}

{{- define "calibrant.claimName" -}}
{{ (last .).existingClaim | default (printf "%s-%s" (include "calibrant.name" (first .)) (index . 1)) | quote }}
{{- end }}
