# A team's Cuebook on one machine; see docs/deployment.md. It has not been run in Docker.
#
#   touch settings.toml
#   POSTGRES_PASSWORD=letters-and-digits CUEBOOK_URL=https://example.org/cuebook docker compose up -d
#   docker compose exec web cuebook login

x-cuebook: &cuebook
  build: .
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgresql://cuebook:${POSTGRES_PASSWORD:?choose a password}@database/cuebook
    CELERY_BROKER_URL: redis://broker:6379/0
    CUEBOOK_URL: ${CUEBOOK_URL:-http://127.0.0.1:8000}
    CUEBOOK_SETTINGS: /etc/cuebook/settings.toml
    CUEBOOK_MODEL_URL: ${CUEBOOK_MODEL_URL:-}
    CUEBOOK_MODEL: ${CUEBOOK_MODEL:-}
    CUEBOOK_MODEL_KEY: ${CUEBOOK_MODEL_KEY:-}
  # For the keys of other models, and of a bucket.
  env_file: [{ path: cuebook.env, required: false }]
  configs: [{ source: settings, target: /etc/cuebook/settings.toml }]
  depends_on:
    database: { condition: service_healthy }
    broker: { condition: service_started }

services:
  web:
    <<: *cuebook
    command: serve --host 0.0.0.0 --port 8000 --processes 2 --no-worker --no-browser
    ports: ["127.0.0.1:8000:8000"]
    # The home holds the key that signs sessions.
    volumes: ["home:/data", "files:/data/files", "tokenizers:/data/tokenizers"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      start_period: 30s

  worker:
    <<: *cuebook
    command: worker
    volumes: ["files:/data/files", "tokenizers:/data/tokenizers"]
    deploy: { replicas: 2 }

  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: cuebook
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username cuebook
      interval: 3s
      retries: 20

  broker:
    image: redis:7
    restart: unless-stopped
    # It only carries job ids, and a lost one is sent again, so it keeps nothing on disk.
    command: [redis-server, --save, ""]

configs:
  settings:
    file: settings.toml

volumes:
  home:
  files:
  tokenizers:
  database:
