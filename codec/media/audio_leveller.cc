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

AudioLeveller::AudioLeveller(AudioConformer::Format format, const plan::TrackPlan& track,
                             FilterGraph::Sink sink)
    : gain_(track.gain.value_or(plan::Gain{})),
      fade_(track.fade),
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
    if (fade_) {
      absl::StrAppendFormat(&filters, ",afade=t=in:d=%1$dus,afade=t=out:d=%1$dus:st=%2$dus",
                            fade_->length.count(), (fade_->end - fade_->length).count());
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
