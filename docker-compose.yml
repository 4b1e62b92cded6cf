# Temporal on PostgreSQL, its web UI, the ledger and workers. See docs/deployment.md.
#
#   docker compose up -d --build                                  # tokens come from the shell or .env
#   docker compose --env-file deploy/sandbox.env up -d --build    # against the stand-ins
#   docker compose --profile monitoring up -d                     # adds Prometheus and Grafana
#   docker compose exec inbox readback-worker inbox               # prints a one-time link to the inbox
name: readback

x-postgres: &postgres
  image: postgres:16.11-alpine
  restart: unless-stopped
  healthcheck:
    # Over TCP, because the server that initialises a new volume listens on its socket only.
    test: [CMD, pg_isready, -h, 127.0.0.1]
    interval: 2s
    retries: 60

x-temporal-setup: &temporal-setup
  image: temporalio/admin-tools:1.31.0
  restart: on-failure:5
  entrypoint: [sh, /setup/setup.sh]
  volumes: [./deploy/temporal:/setup:ro]

x-unprivileged: &unprivileged
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  worker: &worker
    <<: *unprivileged
    build: {context: ., target: worker}
    restart: unless-stopped
    deploy:
      replicas: ${READBACK_WORKERS:-2}
    # Longer than worker.shutdown_grace, so that writes in flight finish.
    stop_grace_period: 60s
    depends_on:
      ledger: {condition: service_healthy}
      temporal-namespace: {condition: service_completed_successfully}
    # The first holds the variables that deploy/readback.yaml refers to.
    env_file: [{path: deploy/worker.env, required: false}, deploy/passed-on.env]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      READBACK_CONFIG: /etc/readback/readback.yaml
      READBACK_LEDGER: postgres://readback:${LEDGER_PASSWORD:-readback}@ledger:5432/readback?sslmode=disable
      READBACK_FILES_ROOT: /data/files
    # Each replica gets a free port: docker compose port worker 9464
    ports: ["127.0.0.1::9464"]
    tmpfs: [/tmp]
    volumes:
      - ./deploy/readback.yaml:/etc/readback/readback.yaml:ro
      - files:/data/files
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9464/readyz"]
      interval: 10s
      timeout: 6s
      start_period: 30s

  # One more worker, on the port where people find the inbox.
  inbox:
    <<: *worker
    deploy: {replicas: 1}
    ports: ["127.0.0.1:8234:9464"]

  ledger:
    <<: *postgres
    environment:
      POSTGRES_USER: readback
      POSTGRES_PASSWORD: ${LEDGER_PASSWORD:-readback}
    ports: ["127.0.0.1:${LEDGER_PORT:-5433}:5432"]
    volumes: [ledger:/var/lib/postgresql/data]

  temporal-db:
    <<: *postgres
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${TEMPORAL_DB_PASSWORD:-temporal}
    volumes: [temporal-db:/var/lib/postgresql/data]

  temporal-schema:
    <<: *temporal-setup
    command: [schema]
    depends_on:
      temporal-db: {condition: service_healthy}
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: temporal-db
      SQL_PORT: 5432
      SQL_USER: temporal
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:-temporal}

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: temporal-db
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:-temporal}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /setup/dynamic-config.yaml
    ports: ["127.0.0.1:7233:7233"]
    volumes: [./deploy/temporal:/setup:ro]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      retries: 60

  temporal-namespace:
    <<: *temporal-setup
    command: [namespace]
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal: {condition: service_healthy}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
      interval: 10s

  sandbox:
    <<: *unprivileged
    profiles: [sandbox]
    build: {context: ., target: sandbox}
    ports: ["127.0.0.1:8090:8090"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "8090"]
      interval: 10s

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.8.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    depends_on:
      prometheus: {condition: service_healthy}
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s

volumes:
  files:
  ledger:
  temporal-db:
  prometheus:
  grafana:
