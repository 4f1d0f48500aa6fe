#!/usr/bin/env bash
# Prepares the image's base: a user, the authorities, libsrt, time zones, settings and folders.
set -euo pipefail
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

# A fixed number, so that volumes can be given to it.
groupadd --gid 10001 transcoded
useradd --uid 10001 --gid 10001 --home-dir /var/lib/transcoded --shell /usr/sbin/nologin transcoded

apt-get update -q
DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
  ca-certificates curl libsrt1.5-gnutls tzdata
apt-get clean
rm -rf /var/lib/apt/lists/*

install "$here/entrypoint.sh" /usr/local/bin/transcoded-entrypoint
install "$here/healthcheck.sh" /usr/local/bin/transcoded-healthcheck
install -Dm644 -t /etc/transcoded "$here/transcoded.conf"
# `docker run --user` may name anyone, so as to match the owner of a mounted folder.
install -d -m 1777 -o transcoded -g transcoded /var/lib/transcoded /run/transcoded
