# In this folder: docker compose up
name: event-lstm

services:
  event-lstm:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    # With no image named, Compose builds one if it has none, and never asks a registry for it.
    # Docker's published ports pass by the machine's firewall, so this one is on loopback.
    ports:
      - 127.0.0.1:${PORT:-8080}:8080
    # Any flag of `event-lstm serve` can be set here.
    environment:
      EVENT_LSTM_DRAIN_SECONDS: "25"
    stop_grace_period: 30s
    restart: unless-stopped
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  data:
