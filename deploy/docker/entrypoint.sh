#!/bin/sh
# With flags or nothing, runs the daemon. With a command, such as run or doctor, runs transcode-cli.
set -eu
case ${1:--} in
  -*) exec transcoded --config /etc/transcoded/transcoded.conf "$@" ;;
  *) exec transcode-cli "$@" ;;
esac
