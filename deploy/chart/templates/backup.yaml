{{/* A Job's spec that runs files/NAME.sh in the volume of backups. Takes (list $ name token retries). */}}
{{- define "calibrant.backupJob" -}}
{{- $script := index . 1 -}}
{{- $token := index . 2 -}}
backoffLimit: {{ last . }}
{{- with first . }}
# A run that hangs must end, or it would hold back all later ones.
activeDeadlineSeconds: 7200
template:
  metadata:
    labels: {{- include "calibrant.selector" (list . $script) | nindent 6 }}
  spec:
    {{- include "calibrant.pod" . | nindent 4 }}
    restartPolicy: Never
    containers:
      - name: {{ $script }}
        {{- include "calibrant.image" . | nindent 8 }}
        {{- include "calibrant.confined" . | nindent 8 }}
        command:
          - sh
          - -c
          - | {{- .Files.Get (printf "files/%s.sh" $script) | trim | nindent 12 }}
        workingDir: /backups
        env:
          - name: CALIBRANT_URL
            value: http://{{ include "calibrant.name" . }}:{{ .Values.service.port }}
          {{- include "calibrant.secretEnv" (list . "CALIBRANT_TOKEN" $token) | nindent 10 }}
          - name: KEEP
            value: {{ int .Values.backup.keep | quote }}
        resources: {{ toJson .Values.backup.resources }}
        volumeMounts:
          - { name: backups, mountPath: /backups }
    volumes:
      - name: backups
        persistentVolumeClaim:
          claimName: {{ include "calibrant.claimName" (list . "backup" .Values.backup.volume) }}
{{- end }}
{{- end }}

{{- if .Values.backup.enabled }}
{{- $name := printf "%s-backup" (include "calibrant.name" .) }}
{{- $job := include "calibrant.backupJob" (list . "backup" "monitor-token" 8) }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}
  labels: {{- include "calibrant.labels" (list . "backup") | nindent 4 }}
spec:
  schedule: {{ quote .Values.backup.schedule }}
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec: {{- $job | nindent 6 }}
---
# One run now. It shows at once whether backups work, and it binds the volume, which many storage
# classes leave pending, and `helm install --wait` with it, until a pod uses it.
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so a changed one gets a new name.
  name: {{ $name }}-{{ sha256sum $job | trunc 8 }}
  labels: {{- include "calibrant.labels" (list . "backup") | nindent 4 }}
spec: {{- $job | nindent 2 }}
---
# Never runs by itself. It is the pattern for `kubectl create job --from`.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "calibrant.name" . }}-restore
  labels: {{- include "calibrant.labels" (list . "restore") | nindent 4 }}
spec:
  suspend: true
  # A day that never comes, in case someone resumes every CronJob.
  schedule: "0 0 31 2 *"
  jobTemplate:
    spec: {{- include "calibrant.backupJob" (list . "restore" "admin-token" 0) | nindent 6 }}
{{- include "calibrant.claim" (list . "backup" .Values.backup.volume) }}
{{- end }}
