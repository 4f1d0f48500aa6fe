#include "codec/media/seam_aligner.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/status_macros.h"

namespace transcoded::media {
namespace {

// Lanczos interpolation. At a whole position it gives that very sample.
float SampleAt(const std::vector<float>& samples, double position) {
  constexpr int kLobes = 12;
  const auto whole = static_cast<int64_t>(std::floor(position));
  const auto at = [&](int64_t i) { return i >= 0 && i < std::ssize(samples) ? samples[i] : 0.0F; };
  const double fraction = position - static_cast<double>(whole);
  if (fraction == 0) return at(whole);
  const double sine = std::sin(std::numbers::pi * fraction);
  double sum = 0;
  for (int tap = 1 - kLobes; tap <= kLobes; ++tap) {
    const double angle = std::numbers::pi * (fraction - tap);
    sum += at(whole + tap) * (tap % 2 == 0 ? sine : -sine) * std::sin(angle / kLobes) * kLobes /
           (angle * angle);
  }
  return static_cast<float>(sum);
}

}  // namespace

void SeamAligner::Observe(int64_t time, int64_t lateness) {
  if (time <= seams_.begin) begin_lateness_ = lateness;
  if (time <= seams_.end.value_or(seams_.begin)) end_lateness_ = lateness;
}

double SeamAligner::LatenessAt(int64_t time) const {
  // The packets beside a seam overlap it by this much, and must hear the same on both sides.
  constexpr int64_t kOverlap = 2048;
  const int64_t length = seams_.end.value_or(seams_.begin) - seams_.begin;
  const int64_t steady = std::min(kOverlap, length / 4);
  const double share = static_cast<double>(time - seams_.begin - steady) /
                       static_cast<double>(std::max<int64_t>(length - 2 * steady, 1));
  return std::lerp(begin_lateness_, end_lateness_, std::clamp(share, 0.0, 1.0));
}

std::vector<float> SeamAligner::SamplesOf(int channel) const {
  std::vector<float> samples;
  for (const AvFramePtr& frame : frames_) {
    const auto* plane = reinterpret_cast<const float*>(frame->data[channel]);
    samples.insert(samples.end(), plane, plane + frame->nb_samples);
  }
  return samples;
}

absl::Status SeamAligner::Flush() {
  const int channels = frames_.empty() ? 0 : frames_.front()->ch_layout.nb_channels;
  for (int channel = 0; channel < channels; ++channel) {
    const std::vector<float> samples = SamplesOf(channel);
    int64_t time = 0;
    for (const AvFramePtr& frame : frames_) {
      for (float& sample :
           std::span(reinterpret_cast<float*>(frame->data[channel]), frame->nb_samples)) {
        sample = SampleAt(samples, static_cast<double>(time) + LatenessAt(time));
        ++time;
      }
    }
  }
  for (AvFramePtr& frame : std::exchange(frames_, {})) RETURN_IF_ERROR(sink_(std::move(frame)));
  return absl::OkStatus();
}

}  // namespace transcoded::media
