#!/usr/bin/env bash
# The image's first stage, run as root in Debian 12. Leaves in OUTPUT all that the second needs.
# usage: build.sh OUTPUT
set -euo pipefail
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
output=$1

# Debian 12 has the headers of Video Codec SDK 11.1, and AV1 encoding needs 12. This one package of
# headers therefore comes from Debian 13, through the mirror that is configured already.
apt-get update -q
# shellcheck disable=SC2016  # apt fills it in.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sort -u | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" \
  >/etc/apt/sources.list.d/trixie.list
cat >/etc/apt/preferences.d/trixie <<'PINS'
Package: libffmpeg-nvenc-dev
Pin: release n=trixie
Pin-Priority: 990

Package: *
Pin: release n=trixie
Pin-Priority: -1
PINS

"$here/../../dev" package
pkgconf --print-errors --exists 'ffnvcodec >= 12'

mkdir -p "$output"
cp "$here"/../../build/*.deb "$here"/{install.sh,entrypoint.sh,healthcheck.sh,transcoded.conf} \
  "$output"
