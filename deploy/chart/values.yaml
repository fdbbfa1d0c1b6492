image:
  # Build docker/Dockerfile and push it to a registry of yours.
  repository: calibrant
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets that give access to the registry.
  pullSecrets: []

# Not used while autoscaling is on.
replicas: 2

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # Percent of resources.requests.cpu.
  targetCPU: 70

# A Secret with the keys admin-token, write-token, read-token, monitor-token and, for the bundled
# Redis, redis-password. Empty means that the chart makes one, with random values that upgrades keep.
existingSecret: ""

store:
  # redis: the bundled one. external: a Redis of yours. sqlite: a file, for one replica.
  type: redis
  redis:
    image: redis:8.8.0-alpine
    # Past this, Redis refuses writes. Half the memory limit leaves room to rewrite its log.
    maxmemory: 1gb
    resources:
      requests: { cpu: 250m, memory: 1Gi }
      limits: { memory: 2Gi }
    volume: { size: 8Gi, storageClass: "" }
  external:
    # The Secret, and the key in it, that holds the store's URL.
    secret: ""
    key: url
  sqlite:
    volume: { size: 8Gi, storageClass: "", existingClaim: "" }

backup:
  enabled: true
  schedule: "17 3 * * *"
  # How many copies stay on the volume.
  keep: 14
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 512Mi }
  volume: { size: 20Gi, storageClass: "", existingClaim: "" }

monitoring:
  # These two need the Prometheus operator.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap that Grafana's dashboard sidecar picks up.
  grafanaDashboard: false
  interval: 30s
  # Put on all three, for a Prometheus that selects by label.
  labels: {}

service:
  type: ClusterIP
  port: 8000
  annotations: {}

# For one worker. Prefer more replicas to more workers.
resources:
  requests: { cpu: 500m, memory: 512Mi }
  limits: { memory: 1536Mi }

# More environment variables for the server, such as CALIBRANT_REQUIRE_MODELS: true.
env: {}

# For the server's pods: a certificate authority for the store, for example.
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}

# For all pods.
nodeSelector: {}
tolerations: []
# On OpenShift, which picks the numbers itself, set all three to null.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
