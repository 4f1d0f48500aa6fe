#!/bin/bash
# Runs an unmodified ffmpeg on the simulated driver, which must be on LD_LIBRARY_PATH.
# Usage: stock_ffmpeg_test.sh FOLDER_WITH_FFMPEG_AND_FFPROBE
set -euo pipefail

PATH=$1:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export SIM_GPUS=t4,l4 SIM_LOG=$work/log
unset CUDA_VISIBLE_DEVICES

fail() {
  echo "FAILED: $*"
  cat "$SIM_LOG"
  exit 1
}

run() { timeout --signal=KILL 120 ffmpeg -nostdin -hide_banner -y "$@"; }

probe() { ffprobe -v error -select_streams v -show_entries "$2" -of default=nw=1:nk=1 "$1"; }

has_encoder() { [[ $(ffmpeg -hide_banner -encoders) == *" $1 "* ]]; }

# check OUTPUT GPU ARGUMENT...
check() {
  local output=$1 gpu=$2 psnr
  shift 2
  echo "ffmpeg $* $output"
  : >"$SIM_LOG"
  run -v error "$@" "$output" || fail "ffmpeg's exit status"
  ! grep -q violation "$SIM_LOG" || fail "a violation"
  grep -q '"nvdec_destroy".*"pictures": 50' "$SIM_LOG" || fail "NVDEC did not decode 50 pictures"
  grep -q "\"nvenc_close\", \"gpu\": $gpu,.*\"pictures\": 50" "$SIM_LOG" ||
    fail "NVENC on GPU $gpu did not encode 50 pictures"
  [[ $(probe "$output" frame=width | grep -c 320) == 50 ]] || fail "not 50 frames"
  psnr=$(run -i "$output" -i in.mp4 -lavfi psnr -f null - 2>&1 | sed -n 's/.* min:\([0-9]*\).*/\1/p')
  echo "lowest PSNR: $psnr dB"
  ((psnr >= 35)) || fail "the pictures are wrong"
}

if ! has_encoder h264_nvenc; then
  echo "SKIPPED: this ffmpeg was built without NVENC"
  exit 77
fi

run -v error -f lavfi -i testsrc2=size=320x180:duration=2 -c:v libx264 -preset veryfast in.mp4

check out.mp4 1 -c:v h264_cuvid -i in.mp4 -c:v h264_nvenc -gpu 1 -bf 3 -rc-lookahead 8
! probe out.mp4 packet=pts | sort --numeric-sort --check=quiet || fail "nothing was reordered"

check on-device.mp4 0 -hwaccel cuda -hwaccel_output_format cuda -c:v h264_cuvid -i in.mp4 \
  -c:v h264_nvenc -bf 2 -g 10 -cq 20 -b:v 0

# These two need containers without a global header: see Limits in docs/simulator.md.
check hevc.ts 1 -c:v h264_cuvid -i in.mp4 -c:v hevc_nvenc -gpu 1 -bf 3 -g 20 -rc-lookahead 8
if has_encoder av1_nvenc; then
  check av1.ivf 1 -c:v h264_cuvid -i in.mp4 -c:v av1_nvenc -gpu 1 -cq 15 -b:v 0
else
  echo "SKIPPED: this ffmpeg has no av1_nvenc"
fi
