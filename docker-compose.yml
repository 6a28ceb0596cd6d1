# `make up` writes the secrets to .env and starts this. See docs/operations.md.
name: kenpin

x-daemon: &daemon
  restart: unless-stopped
  stop_grace_period: 30s
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 20m, max-file: "5"}

x-build: &build
  context: .
  dockerfile: deploy/Dockerfile
  target: service
  args:
    PYTHON_IMAGE: ${PYTHON_IMAGE:-docker.io/library/python:3.11.13-slim-bookworm}

x-environment: &environment
  KENPIN_DATABASE_URL: postgresql://kenpin:${POSTGRES_PASSWORD:?run make up, which writes the secrets to .env}@postgres:5432/kenpin
  KENPIN_REDIS_URL: redis://:${REDIS_PASSWORD:?run make up, which writes the secrets to .env}@redis:6379/0
  KENPIN_ADMIN_KEY: ${KENPIN_ADMIN_KEY:?run make up, which writes the secrets to .env}
  KENPIN_PUBLIC_URL: ${KENPIN_PUBLIC_URL:-http://127.0.0.1:${PROXY_PORT:-8000}}

x-kenpin: &kenpin
  <<: *daemon
  image: localhost/kenpin:0.1.0
  pull_policy: never
  init: true
  cap_drop: [ALL]
  env_file: .env
  environment: *environment
  volumes:
    - data:/var/lib/kenpin
    - cache:/var/cache/kenpin
    - ./deploy/models:/models:ro
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-timing: &timing
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 2m

x-http: &http
  <<: *kenpin
  environment:
    <<: *environment
    # Only the proxy can reach this port, and it overwrites whatever a caller says of its own address.
    FORWARDED_ALLOW_IPS: "*"
  healthcheck:
    <<: *timing
    test: [CMD, kenpin, health, --port, "8000"]

x-worker: &worker
  <<: *kenpin
  environment: &worker-environment
    <<: *environment
    KENPIN_HEARTBEAT_FILE: /tmp/heartbeat
  healthcheck:
    <<: *timing
    test: [CMD, kenpin, health]

services:
  proxy:
    <<: *daemon
    image: ${NGINX_IMAGE:-docker.io/library/nginx:1.28.0-bookworm}
    user: "101:101"
    cap_drop: [ALL]
    entrypoint: [sh, /etc/kenpin/start.sh]
    environment:
      LISTEN: 0.0.0.0:8080
      GATEWAY: gateway:8000
      REVIEW: review:8000
      FRONT_PROXY: ${FRONT_PROXY:-}
    volumes:
      - ./deploy/proxy:/etc/kenpin:ro
    ports:
      - 127.0.0.1:${PROXY_PORT:-8000}:8080
    depends_on:
      gateway: {condition: service_healthy}
      review: {condition: service_healthy}
    stop_signal: SIGQUIT
    healthcheck:
      <<: *timing
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/healthz"]

  gateway:
    <<: *http
    command: [kenpin, serve, --only, gateway, --host, 0.0.0.0, --port, "8000"]

  review:
    <<: *http
    command: [kenpin, serve, --only, review, --host, 0.0.0.0, --port, "8000"]

  inference:
    <<: *worker
    environment:
      <<: *worker-environment
      GLIBC_TUNABLES: glibc.malloc.hugetlb=1 # Convolutions run a few percent faster on huge pages.
    command: [kenpin, worker, inference]

  metrics:
    <<: *worker
    command: [kenpin, worker, metrics]

  delivery:
    <<: *worker
    command: [kenpin, worker, delivery]

  training:
    <<: *worker
    profiles: [training]
    image: localhost/kenpin-training:0.1.0
    build:
      <<: *build
      target: training
    command: [kenpin, worker, training]
    shm_size: 2gb # PyTorch's data loaders pass batches through shared memory.

  migrate:
    <<: *kenpin
    build: *build
    command: [kenpin, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    <<: *daemon
    image: ${POSTGRES_IMAGE:-docker.io/library/postgres:17.6-bookworm}
    user: postgres
    cap_drop: [ALL]
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: kenpin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up, which writes the secrets to .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    stop_grace_period: 1m
    healthcheck:
      <<: *timing
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, kenpin]

  redis:
    <<: *daemon
    image: ${REDIS_IMAGE:-docker.io/library/redis:7.2.11-bookworm}
    user: redis
    cap_drop: [ALL]
    # Redis only wakes the workers, so it keeps nothing.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run make up, which writes the secrets to .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make up, which writes the secrets to .env}
    healthcheck:
      <<: *timing
      test: [CMD, redis-cli, -e, ping]

volumes:
  cache:
  data:
  postgres:
