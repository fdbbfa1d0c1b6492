{{- $name := include "calibrant.name" . }}
{{- $server := list . "server" }}
{{- $sqlite := eq .Values.store.type "sqlite" }}
{{- $claim := list . "sqlite" (dig "sqlite" "volume" dict .Values.store) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "calibrant.labels" $server | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    {{- if $sqlite }}
    # The old pod must let go of the file before the new one opens it.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
    {{- end }}
  selector:
    matchLabels: {{- include "calibrant.selector" $server | nindent 6 }}
  template:
    metadata:
      labels: {{- include "calibrant.labels" $server | nindent 8 }}
      annotations: {{ .Values.podAnnotations | default dict | toJson }}
    spec:
      {{- include "calibrant.pod" . | nindent 6 }}
      # 5 s to leave the Service, then up to 20 s to commit the queued labels.
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "calibrant.selector" $server | nindent 14 }}
      containers:
        - name: calibrant
          {{- include "calibrant.image" . | nindent 10 }}
          {{- include "calibrant.confined" . | nindent 10 }}
          ports:
            - { name: http, containerPort: 8000 }
          env:
            {{- include "calibrant.secretEnv" (list . "CALIBRANT_ADMIN_TOKEN" "admin-token") | nindent 12 }}
            {{- include "calibrant.secretEnv" (list . "CALIBRANT_WRITE_TOKEN" "write-token") | nindent 12 }}
            {{- include "calibrant.secretEnv" (list . "READ_TOKEN" "read-token") | nindent 12 }}
            {{- include "calibrant.secretEnv" (list . "MONITOR_TOKEN" "monitor-token") | nindent 12 }}
            # Prometheus and the backup send one token, while read-token may list several.
            - name: CALIBRANT_READ_TOKEN
              value: $(READ_TOKEN),$(MONITOR_TOKEN)
            {{- if $sqlite }}
            - name: CALIBRANT_STORE
              value: sqlite:////data/calibrant.db
            {{- else if eq .Values.store.type "redis" }}
            {{- include "calibrant.secretEnv" (list . "REDIS_PASSWORD" "redis-password") | nindent 12 }}
            - name: CALIBRANT_STORE
              value: redis://:$(REDIS_PASSWORD)@{{ $name }}-redis:6379
            {{- else }}
            - name: CALIBRANT_STORE
              valueFrom:
                secretKeyRef:
                  name: {{ quote .Values.store.external.secret }}
                  key: {{ quote .Values.store.external.key }}
            {{- end }}
            {{- range $variable, $value := .Values.env }}
            - name: {{ quote $variable }}
              {{- /* toString would write 2000000 as 2e+06. */}}
              value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            {{- if $sqlite }}
            - { name: data, mountPath: /data }
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        {{- if $sqlite }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ include "calibrant.claimName" $claim }}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- if $sqlite }}
{{- include "calibrant.claim" $claim }}
{{- end }}
