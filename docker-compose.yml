# Three devices on a network of their own. docs/devices.md shows how to pair them.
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

networks:
  lan:
    internal: true

volumes:
  desk:
  laptop:
  server:
