#pragma once

#include "codec/self_test/pattern.h"

namespace transcoded::self_test {

// A run of the pattern's frames, with a forced keyframe among them.
struct PatternClip {
  int first = 0;
  int keyframe = 0;
  int frames = 0;
};

// Encodes the clip, and has libavcodec decode it from the start, and again from that keyframe.
// Errors call the encoder `name`.
absl::Status CheckEncoder(nvidia::GpuQueue& gpu_queue, stage::Encoder& encoder,
                          const plan::EncoderSettings& settings, const PatternClip& clip,
                          const char* name);

}  // namespace transcoded::self_test
