#pragma once

#include <algorithm>
#include <cmath>

#include "codec/media/ffmpeg.h"
#include "codec/plan/plan.h"

namespace transcoded::pipeline {

// Follows a player's buffer, so that each stretch's encoder starts where the last one left it.
class RateBuffer {
 public:
  explicit RateBuffer(const plan::EncoderSettings& settings)
      : rate_(settings.rate),
        time_base_(settings.time_base),
        bits_(kFirstFullness * rate_.buffer_bits) {}

  void Take(const AVPacket& packet) {
    const double refill = rate_.max_bitrate * av_q2d(time_base_) * packet.duration;
    bits_ = std::min<double>(std::max(bits_ - 8.0 * packet.size, 0.0) + refill, rate_.buffer_bits);
  }

  int64_t bits() const {
    return std::llround(
        std::clamp(bits_, kLeastFullness * rate_.buffer_bits, kFirstFullness * rate_.buffer_bits));
  }

 private:
  // As x264 and our own encoder begin.
  static constexpr double kFirstFullness = 0.9;
  // A keyframe needs some room.
  static constexpr double kLeastFullness = 0.1;

  plan::RateControl rate_;
  AVRational time_base_;
  double bits_;
};

}  // namespace transcoded::pipeline
