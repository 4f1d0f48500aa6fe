#pragma once

#include "tests/sim_driver/nvenc/bitstream.h"

namespace transcoded::sim {

// NVENC has a whole group of B-frames ready as soon as it is given the picture after them; x264 and
// x265 answer several pictures later. So they are run without delay on pictures in *coding* order,
// each predicted from the one before, and this class writes the display order into their headers.
// A decoder then has to reorder the stream exactly as it would one with B slices.
//
// It reads only what those encoders write with SoftwareEncoder's settings. Thread-compatible.
class Reorderer {
 public:
  explicit Reorderer(Codec codec) : codec_(codec) {}

  // Declares the reordering in a VPS or SPS. Call it before RewriteSlice.
  Bytes RewriteHeader(const Bytes& unit);
  // `position` counts pictures in display order from the last IDR.
  Bytes RewriteSlice(const Bytes& unit, int64_t position);

 private:
  Bytes RewriteH264Sps(const Bytes& unit);
  Bytes RewriteHevcSps(const Bytes& unit);
  Bytes RewriteH264Slice(const Bytes& unit, int64_t position) const;
  Bytes RewriteHevcSlice(const Bytes& unit, int64_t position) const;

  const Codec codec_;
  int counter_bits_ = 0;  // Of frame_num in H.264, and of the picture order count in HEVC.
  int64_t previous_position_ = 0;
};

}  // namespace transcoded::sim
