#pragma once

#include "absl/status/statusor.h"
#include "codec/h264/kernels/pictures.h"
#include "codec/plan/plan.h"

namespace transcoded::h264 {

// What holds for a whole stream, as it follows from the settings.
struct StreamFormat {
  Grid grid{};
  // In tenths.
  int level = 0;
  // In quarter samples.
  int vertical_range = 0;
  // The most in a row.
  int b_frames = 0;
  // The middle one of several B-frames is a reference for the others.
  bool pyramid = false;
  // How many frames the encoder waits for, to see what is predicted from a picture.
  int lookahead = 0;

  static absl::StatusOr<StreamFormat> For(const plan::EncoderSettings& settings);

  int reorder_delay() const { return pyramid ? 2 : std::min(b_frames, 1); }
  // References leave in the order that they came, so a pyramid keeps one that it no longer needs.
  int reference_frames() const { return pyramid ? 4 : 1 + reorder_delay(); }
};

}  // namespace transcoded::h264
