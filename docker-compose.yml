# For a team. Put POSTGRES_PASSWORD, and MTIFL_URL once there is a proxy, in a file called .env.
# docs/operations.md has the steps and the other variables.

x-app: &app
  build: .
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgres://mtifl@postgres:5432/mtifl
    # Apart from the address, so that a password can hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    CELERY_BROKER_URL: redis://redis:6379/0
  volumes:
    - data:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  web:
    <<: *app
    command: ["mtifl-eval", "web", "--host", "0.0.0.0", "--port", "8000"]
    ports:
      - "127.0.0.1:8000:8000"
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 30s
      start_period: 60s

  worker:
    <<: *app
    command: ["mtifl-eval", "worker"]

  scheduler:
    <<: *app
    command: ["mtifl-eval", "scheduler"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: mtifl
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it is first set up, the server answers on its socket alone.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "mtifl"]
      interval: 5s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    # Jobs are rows in PostgreSQL, so Redis has nothing to keep.
    command: ["redis-server", "--save", ""]
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 5s
      retries: 20

volumes:
  data:
  postgres:
