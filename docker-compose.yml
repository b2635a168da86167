# A fleet on one machine. docs/deployment.md has the commands, and says how to switch on Redis and S3.
name: duracrawl

# Not from the AWS_ variables, since Compose would fill those in from the shell of whoever runs it.
x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${SEGMENTS_KEY_ID:-duracrawl}
  AWS_SECRET_ACCESS_KEY: ${SEGMENTS_SECRET_KEY:-duracrawl}

x-crawler: &crawler
  build:
    context: .
    args:
      BROWSER: ${BROWSER_PACKAGE:-}
  init: true
  environment:
    <<: *s3-keys
    TEMPORAL_ADDRESS: temporal:7233
    DURACRAWL_UI_URL: http://127.0.0.1:${PUBLISH_UI:-18233}
    DURACRAWL_API_TOKEN: ${API_TOKEN:-}
    DURACRAWL_SECRET_KEY: ${DURACRAWL_SECRET_KEY:-}
    DURACRAWL_DATABASE_URL: postgresql://duracrawl:${POSTGRES_PASSWORD:-duracrawl}@postgresql:5432/duracrawl
    DURACRAWL_FRONTIER_URL: ${FRONTIER_URL:-}
    DURACRAWL_SEGMENTS_URL: ${SEGMENTS_URL:-/segments}
    AWS_ENDPOINT_URL: ${SEGMENTS_ENDPOINT_URL-http://s3:8333}
  volumes:
    - segments:/segments
  depends_on:
    postgresql: {condition: service_healthy}
    temporal-namespace: {condition: service_completed_successfully}
    redis: {condition: service_healthy, required: false}
    s3-bucket: {condition: service_completed_successfully, required: false}

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 24

services:
  worker:
    <<: *crawler
    command: [worker, --metrics, "0.0.0.0:9464"]
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck:
      <<: *health
      # A worker opens this port once it has reached its services.
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 9464))"]

  api:
    <<: *crawler
    profiles: [api]
    command: [serve, --host, 0.0.0.0]
    restart: unless-stopped
    ports: ["127.0.0.1:${PUBLISH_API:-8000}:8000"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]

  # docker compose run --rm crawl start example.com
  crawl:
    <<: *crawler
    profiles: [command]
    command: [--help]

  postgresql:
    image: postgres:18.4
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: duracrawl
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-duracrawl}
    ports: ["127.0.0.1:${PUBLISH_POSTGRESQL:-5432}:5432"]
    volumes:
      - postgresql:/var/lib/postgresql
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, duracrawl]

  temporal-schemas:
    image: temporalio/admin-tools:1.31.0
    entrypoint: [sh, /temporal-schemas.sh]
    environment:
      SQL_PASSWORD: ${POSTGRES_PASSWORD:-duracrawl}
    volumes:
      - ./deploy/temporal-schemas.sh:/temporal-schemas.sh:ro
    depends_on:
      postgresql: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgresql
      POSTGRES_USER: duracrawl
      POSTGRES_PWD: ${POSTGRES_PASSWORD:-duracrawl}
      BIND_ON_IP: 0.0.0.0
      NUM_HISTORY_SHARDS: "64" # It cannot be changed later.
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/duracrawl.yaml
    ports: ["127.0.0.1:${PUBLISH_TEMPORAL:-17233}:7233"] # An embedded stack may have 7233 and 8233.
    volumes:
      - ./deploy/temporal.yaml:/etc/temporal/duracrawl.yaml:ro
    depends_on:
      temporal-schemas: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, "7233"]

  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    entrypoint: [sh, -c]
    command:
      - >-
        for try in $$(seq 60); do
        temporal operator namespace describe --namespace default && exit;
        temporal operator namespace create --namespace default --retention 72h;
        sleep 2; done; exit 1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_CSRF_COOKIE_INSECURE: "true" # It is served without TLS.
    ports: ["127.0.0.1:${PUBLISH_UI:-18233}:8080"]
    depends_on:
      temporal: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, "8080"]

  redis:
    image: redis:8.8.0-alpine
    profiles: [redis]
    command: [redis-server, --save, ""] # A lost queue is built again from the database.
    restart: unless-stopped
    ports: ["127.0.0.1:${PUBLISH_REDIS:-6379}:6379"]
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, ping]

  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [s3]
    command: [server, -s3, -ip=s3, -ip.bind=0.0.0.0, -volume.max=0, -master.volumeSizeLimitMB=1000]
    restart: unless-stopped
    environment: *s3-keys
    ports: ["127.0.0.1:${PUBLISH_S3:-8333}:8333"]
    volumes:
      - s3:/data
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, "8333"]

  s3-bucket:
    build: .
    profiles: [s3]
    entrypoint: [python, -c]
    command:
      - >-
        import boto3; s3 = boto3.client("s3");
        s3.list_buckets()["Buckets"] or s3.create_bucket(Bucket="duracrawl")
    environment:
      <<: *s3-keys
      AWS_ENDPOINT_URL: http://s3:8333
    depends_on:
      s3: {condition: service_healthy}

volumes:
  postgresql:
  s3:
  segments:
