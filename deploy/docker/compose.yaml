# One machine, for clients on that machine:
#
#   MEDIA=/srv/video docker compose -f deploy/docker/compose.yaml up --build
#   transcode-cli --server 127.0.0.1:50051 run in.mov out.mp4
#
# User 10001 must be able to write in MEDIA.
name: transcoded

services:
  transcoded:
    image: transcoded
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    command:
      - --listen=unix:/run/transcoded/transcoded.sock
      - --listen=0.0.0.0:50051
      - --http=0.0.0.0:8080
      - --media-root=${MEDIA:-/srv/video}
      # The ports are published on the host's loopback only. Before publishing them further, replace
      # this with --tls-cert, --tls-key and --token-file.
      - --insecure
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8080:8080
    volumes:
      - state:/var/lib/transcoded
      # Under the same name inside and out, files are passed by name instead of being copied.
      - ${MEDIA:-/srv/video}:${MEDIA:-/srv/video}
    deploy:
      resources:
        reservations:
          devices:
            # Some drivers refuse NVDEC and NVENC to a container that has only some of the GPUs.
            - driver: nvidia
              count: all
              capabilities: [gpu, compute, video, utility]
    restart: unless-stopped
    stop_grace_period: 60s
    read_only: true
    tmpfs:
      - /tmp
      - /run/transcoded:mode=1777
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true

volumes:
  state:
