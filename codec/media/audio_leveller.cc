#include "codec/media/audio_leveller.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"

namespace transcoded::media {
namespace {

// The limiter must see the peaks between the samples.
constexpr int kLimiterRate = 192'000;

AudioConformer::Format InFloats(AudioConformer::Format format) {
  format.samples = AV_SAMPLE_FMT_FLTP;
  return format;
}

}  // namespace

AudioLeveller::AudioLeveller(AudioConformer::Format format, const plan::Gain& gain,
                             FilterGraph::Sink sink)
    : gain_(gain),
      sink_(std::move(sink)),
      conformer_(InFloats(format), [this](AvFramePtr frame) { return Level(*frame); }) {}

absl::Status AudioLeveller::Level(const AVFrame& frame) {
  if (!graph_) {
    std::string filters = absl::StrFormat("%s,volume=%.3fdB", AudioSourceLike(frame), gain_.gain);
    if (gain_.limit) {
      absl::StrAppendFormat(&filters,
                            ",aresample=%d,alimiter=limit=%.5f:level=0:latency=1,aresample=%d",
                            kLimiterRate, std::pow(10, *gain_.limit / 20), frame.sample_rate);
    }
    ASSIGN_OR_RETURN(graph_, FilterGraph::Open(filters + ",abuffersink", sink_));
  }
  return graph_.value().Push(&frame);
}

absl::Status AudioLeveller::Flush() {
  RETURN_IF_ERROR(conformer_.Flush());
  return graph_ ? graph_->Push(nullptr) : absl::OkStatus();
}

}  // namespace transcoded::media
