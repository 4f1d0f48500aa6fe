#!/bin/sh
# Succeeds while the daemon answers on --http. Set TRANSCODED_HTTP_PORT if that is not port 8080.
set -eu
# It speaks HTTPS once it has a certificate, which is not made out to this address.
for scheme in http https; do
  curl --silent --fail --insecure --noproxy '*' --max-time 4 \
    "$scheme://127.0.0.1:${TRANSCODED_HTTP_PORT:-8080}/healthz" && exit 0
done
exit 1
