#!/bin/bash
# Runs GStreamer's unmodified nvcodec on the simulated driver, which must be on LD_LIBRARY_PATH.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export SIM_GPUS=l4 SIM_LOG=$work/log GST_REGISTRY=$work/registry XDG_RUNTIME_DIR=$work
unset CUDA_VISIBLE_DEVICES

fail() {
  echo "FAILED: $*"
  cat "$SIM_LOG"
  exit 1
}

# check CODEC MEMORY ENCODER_PROPERTY...
check() {
  local codec=$1 memory=$2 psnr
  shift 2
  echo "nvcuda${codec}enc $* from $memory"
  : >"$SIM_LOG"
  timeout --signal=KILL 120 gst-launch-1.0 -q filesrc location=in.h264 ! h264parse ! nvh264dec ! \
    "video/x-raw(memory:$memory)" ! "nvcuda${codec}enc" "$@" ! \
    "video/x-$codec,stream-format=byte-stream" ! filesink location="out.$codec" ||
    fail "gst-launch's exit status"
  ! grep -q violation "$SIM_LOG" || fail "a violation"
  grep -q '"nvdec_destroy".*"pictures": 50' "$SIM_LOG" || fail "NVDEC did not decode 50 pictures"
  grep -q '"nvenc_close".*"pictures": 50' "$SIM_LOG" || fail "NVENC did not encode 50 pictures"
  psnr=$(ffmpeg -nostdin -i "out.$codec" -i in.h264 -lavfi psnr -f null - 2>&1 |
    sed -n 's/.* min:\([0-9]*\).*/\1/p')
  echo "lowest PSNR: $psnr dB"
  ((psnr >= 35)) || fail "the pictures are wrong"
}

# Asked without the driver, so that a crash on the simulator is no reason to skip.
if ! env -u LD_LIBRARY_PATH GST_REGISTRY="$work/plain" gst-inspect-1.0 nvcodec &>/dev/null; then
  echo "SKIPPED: GStreamer's nvcodec is not installed"
  exit 77
fi

ffmpeg -nostdin -v error -f lavfi -i testsrc2=size=320x180:duration=2 -c:v libx264 \
  -preset veryfast in.h264
check h264 CUDAMemory b-frames=3 rc-lookahead=8 rate-control=vbr bitrate=3000
check h265 SystemMemory b-frames=2 rate-control=cbr bitrate=2000
