# Adds Prometheus, with the alert rules, and Grafana, with the dashboard, to compose.yaml.
services:
  calibrant:
    environment:
      CALIBRANT_READ_TOKEN: ${PROMETHEUS_TOKEN:?set it to a secret, which becomes a read token}${CALIBRANT_READ_TOKEN:+,${CALIBRANT_READ_TOKEN}}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    configs:
      - { source: prometheus, target: /etc/prometheus/prometheus.yml }
    volumes:
      - ../deploy/chart/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for Grafana's admin user}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/calibrant.json
    configs:
      - { source: grafana-sources, target: /etc/grafana/provisioning/datasources/calibrant.yaml }
      - { source: grafana-dashboards, target: /etc/grafana/provisioning/dashboards/calibrant.yaml }
    volumes:
      - ../deploy/chart/files/grafana.json:/etc/grafana/dashboards/calibrant.json:ro

configs:
  prometheus:
    content: |
      global: { scrape_interval: 15s }
      rule_files: [alerts.yaml]
      scrape_configs:
        - job_name: calibrant
          authorization: { credentials: "${PROMETHEUS_TOKEN:-}" }
          static_configs: [{ targets: ["calibrant:8000"] }]
  grafana-sources:
    content: |
      apiVersion: 1
      datasources:
        - { name: Prometheus, type: prometheus, url: "http://prometheus:9090", isDefault: true }
  grafana-dashboards:
    content: |
      apiVersion: 1
      providers:
        - { name: Calibrant, options: { path: /etc/grafana/dashboards } }

volumes:
  prometheus:
