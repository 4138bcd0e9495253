# Vetloop on PostgreSQL and a Chroma server. Copy .env.example to .env first; see docs/reference/deployment.md.
name: vetloop

x-vetloop: &vetloop
  build: .
  restart: unless-stopped
  stop_grace_period: 45s
  env_file: .env
  environment:
    VETLOOP_DATABASE_URL: postgresql://vetloop@postgres/vetloop
    # Apart from the URL, where a password's punctuation would need escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    VETLOOP_CHROMA_URL: http://chroma:8000
    VETLOOP_PUBLIC_URL: ${VETLOOP_PUBLIC_URL:?Set up sign-in in .env}
  volumes:
    - data:/data
  depends_on:
    postgres:
      condition: service_healthy
    chroma:
      condition: service_started

services:
  serve:
    <<: *vetloop
    ports:
      # For the proxy that adds TLS.
      - 127.0.0.1:8501:8501
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8501/v1/health')"]
      start_period: 60s

  worker:
    <<: *vetloop
    command: worker

  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: vetloop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image opens only once the database has been made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, vetloop]
      interval: 5s
      start_period: 60s

  # From Vetloop's image, so that server and client are of one version. It holds only copies, and starts empty.
  chroma:
    build: .
    restart: unless-stopped
    entrypoint: [chroma, run, --path, /tmp/chroma, --host, 0.0.0.0, --port, "8000"]
    tmpfs: /tmp

volumes:
  data:
  postgres:
