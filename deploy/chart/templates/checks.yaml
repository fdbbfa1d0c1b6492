{{- /* Refuses values that would lose labels, where the schema cannot say why. */ -}}
{{- $store := .Values.store -}}

{{- if eq $store.type "sqlite" -}}
  {{- if or .Values.autoscaling.enabled (gt (int .Values.replicas) 1) -}}
    {{- fail "Several replicas cannot share a SQLite file. Set replicas=1 and autoscaling.enabled=false, or use Redis." -}}
  {{- end -}}
  {{- if not (or (dig "sqlite" "volume" "size" "" $store) (dig "sqlite" "volume" "existingClaim" "" $store)) -}}
    {{- fail "SQLite with no volume would lose every label when its pod stops. Set store.sqlite.volume.size or store.sqlite.volume.existingClaim." -}}
  {{- end -}}
{{- end -}}

{{- if and (eq $store.type "external") (not $store.external.secret) -}}
  {{- fail "store.type=external needs store.external.secret: the Secret that holds the store's URL." -}}
{{- end -}}
{{- if and (ne $store.type "external") $store.external.secret -}}
  {{- fail "store.external.secret would be ignored. Set store.type=external to use it." -}}
{{- end -}}

{{- if gt (int .Values.autoscaling.minReplicas) (int .Values.autoscaling.maxReplicas) -}}
  {{- fail "autoscaling.minReplicas must not exceed autoscaling.maxReplicas." -}}
{{- end -}}

{{- $owned := dict "STORE" "store" "HOST" "service" "PORT" "service.port" "NO_AUTH" "existingSecret"
      "READ_TOKEN" "existingSecret" "WRITE_TOKEN" "existingSecret" "ADMIN_TOKEN" "existingSecret" -}}
{{- range $name, $_ := .Values.env -}}
  {{- if hasPrefix "CALIBRANT_" (upper $name) -}}
    {{- with get $owned (trimPrefix "CALIBRANT_" (upper $name)) -}}
      {{- fail (printf "env.%s is the chart's to set. Use the value %s instead." $name .) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
