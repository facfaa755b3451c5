# Three devices on a network of their own. docs/devices.md shows how to pair them.
# `--profile reach` adds a hub, a device that can reach only the hub, and an S3 server:
# see docs/reach.md.
x-node: &node
  build: .
  init: true
  restart: unless-stopped
  user: "1000:1000"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [lan]
  healthcheck:
    test: [CMD, memspace, node, status, --check]
    interval: 15s
    timeout: 10s
    start_period: 30s

services:
  desk:
    <<: *node
    hostname: desk
    volumes: ["desk:/home/memspace"]
  laptop:
    <<: *node
    hostname: laptop
    volumes: ["laptop:/home/memspace"]
  server:
    <<: *node
    hostname: server
    volumes: ["server:/home/memspace"]
  hub:
    <<: *node
    profiles: [reach]
    hostname: hub
    networks: [lan, away]
    volumes: ["hub:/home/memspace"]
  roamer:
    <<: *node
    profiles: [reach]
    hostname: roamer
    networks: [away]
    volumes: ["roamer:/home/memspace"]
  s3:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    profiles: [reach]
    entrypoint: [sh, -c, "test -n \"$$MINIO_ROOT_PASSWORD\" && mkdir -p /data/memspace && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: ${S3_USER:-memspace}
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD:-}  # it does not start without one
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    networks: [lan, away]
    volumes: ["s3:/data"]

networks:
  lan:
    internal: true
  away:
    internal: true

volumes:
  desk:
  laptop:
  server:
  hub:
  roamer:
  s3:
