#!/usr/bin/env bash
# The image's second stage, run as root in Debian 12 from the folder that build.sh filled.
set -euo pipefail
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

# A fixed number, so that volumes can be given to it. The package keeps a user that exists.
groupadd --gid 10001 transcoded
useradd --uid 10001 --gid 10001 --home-dir /var/lib/transcoded --shell /usr/sbin/nologin transcoded

apt-get update -q
DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$here"/*.deb curl
apt-get clean
rm -rf /var/lib/apt/lists/*

install "$here/entrypoint.sh" /usr/local/bin/transcoded-entrypoint
install "$here/healthcheck.sh" /usr/local/bin/transcoded-healthcheck
install -m 644 "$here/transcoded.conf" /etc/transcoded/
# `docker run --user` may name anyone, so as to match the owner of a mounted folder.
chmod 755 /etc/transcoded
install -d -m 1777 -o transcoded -g transcoded /var/lib/transcoded /run/transcoded
