# The sidecar and a job, with Jaeger (127.0.0.1:16686), Prometheus and Grafana (127.0.0.1:3000).
#
#   export WORKSPACE=/path/to/a/root/module TFRELAY_CACHE_SECRET=...
#   docker compose up --build --detach
#   docker compose run --rm job terraform init
#   docker compose run --rm job terraform plan
#
# Set JOB_UID and JOB_GID if the module's owner is not 1000:1000.
name: tfrelay

x-shared: &shared
  user: ${JOB_UID:-1000}:${JOB_GID:-1000}
  volumes:
    - sockets:/run/tfrelay
    - cache:/var/cache/tfrelay
    - home:/home/tfrelay
    - ${WORKSPACE:?the directory of a root module}:/workspace

services:
  # Docker gives new volumes to the image's user, and the workspace belongs to yours.
  volumes:
    <<: *shared
    image: debian:bookworm-slim
    user: "0"
    command: [chown, -R, "${JOB_UID:-1000}:${JOB_GID:-1000}", /run/tfrelay, /var/cache/tfrelay, /home/tfrelay]

  tfrelay:
    <<: *shared
    build: ..
    image: tfrelay:0.1.0
    init: true
    environment:
      TFRELAY_CACHE_SECRET: ${TFRELAY_CACHE_SECRET:?a long random string}
    healthcheck:
      test: [CMD, tfrelay, probe, --server, /run/tfrelay/relay.sock]
      interval: 5s
    depends_on:
      volumes:
        condition: service_completed_successfully

  job:
    <<: *shared
    profiles: [job]
    build:
      context: .
      dockerfile: job.Dockerfile
    environment:
      TFRELAY_SERVER: /run/tfrelay/relay.sock
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    depends_on:
      tfrelay:
        condition: service_healthy
      collector:
        condition: service_started

  collector:
    image: jaegertracing/jaeger:2.12.0
    command: [--config, /etc/jaeger/config.yaml]
    environment:
      LISTEN_HOST: 0.0.0.0
      PROMETHEUS_URL: http://prometheus:9090
    volumes:
      - ./collector/config.yaml:/etc/jaeger/config.yaml:ro
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
      - 127.0.0.1:16686:16686

  prometheus:
    image: prom/prometheus:v3.13.5
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --web.enable-otlp-receiver
      - --enable-feature=otlp-native-delta-ingestion
    volumes:
      - ./collector/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - metrics:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tfrelay.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/tfrelay.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/tfrelay.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/tfrelay.json:ro
    ports:
      - 127.0.0.1:3000:3000

volumes:
  sockets:
  cache:
  home:
  metrics:
