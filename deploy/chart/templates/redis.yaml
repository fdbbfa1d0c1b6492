{{- if eq .Values.store.type "redis" }}
{{- $name := printf "%s-redis" (include "calibrant.name" .) }}
{{- $redis := list . "redis" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "calibrant.labels" $redis | nindent 4 }}
spec:
  selector: {{- include "calibrant.selector" $redis | nindent 4 }}
  ports:
    - { name: redis, port: 6379, targetPort: redis }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "calibrant.labels" $redis | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels: {{- include "calibrant.selector" $redis | nindent 6 }}
  template:
    metadata:
      # No version label, so that upgrading Calibrant does not restart Redis.
      labels: {{- include "calibrant.selector" $redis | nindent 8 }}
    spec:
      {{- include "calibrant.pod" . | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote .Values.store.redis.image }}
          {{- include "calibrant.confined" . | nindent 10 }}
          command: [redis-server]
          args: [
            --port, "6379",
            --dir, /data,
            --requirepass, $(REDISCLI_AUTH),
            --appendonly, "yes",
            --appendfsync, always,
            --maxmemory, {{ quote .Values.store.redis.maxmemory }},
            --maxmemory-policy, noeviction,
          ]
          env:
            {{- include "calibrant.secretEnv" (list . "REDISCLI_AUTH" "redis-password") | nindent 12 }}
          ports:
            - { name: redis, containerPort: 6379 }
          # The port opens before the data is loaded, so a long load is not taken for a hang.
          livenessProbe:
            tcpSocket: { port: redis }
            failureThreshold: 6
          readinessProbe:
            exec:
              command: [sh, -c, "redis-cli -p 6379 ping | grep -q PONG"]
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.store.redis.resources }}
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: {{- include "calibrant.claimSpec" .Values.store.redis.volume | nindent 8 }}
{{- end }}
