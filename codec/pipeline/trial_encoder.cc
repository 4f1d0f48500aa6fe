#include "codec/pipeline/trial_encoder.h"

#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::pipeline {
namespace {

// Only an input that is far longer than it says gives a stretch of this size.
constexpr int64_t kMostTrialBytes = int64_t{1} << 30;

class TrialWriter final : public media::OutputWriter {
 public:
  TrialWriter(TrialEncode& trial, bool keeps_packets)
      : trial_(trial), keeps_packets_(keeps_packets) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    ASSIGN_OR_RETURN(trial_.parameters, media::CopyParameters(*headers.front().front().parameters));
    return absl::OkStatus();
  }

  absl::Status Write(size_t /*variant*/, int /*track*/, media::PacketPtr packet) override {
    bytes_ += packet->size;
    if (!keeps_packets_) return absl::OkStatus();
    if (bytes_ > kMostTrialBytes) return Error(kCannotSplit, "a shot is too large to hold");
    // An encoder's own packet may have a far larger buffer, or one from its pool.
    ASSIGN_OR_RETURN(trial_.packets.emplace_back(),
                     media::WithBytes(*packet, media::BytesOf(*packet)));
    return absl::OkStatus();
  }

  absl::Status Finish() override { return absl::OkStatus(); }
  int64_t size(size_t /*variant*/) const override { return bytes_; }

 private:
  TrialEncode& trial_;
  bool keeps_packets_;
  int64_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<TrialEncode> TrialEncoder::Run(size_t variant, const plan::EncoderSettings& settings,
                                              std::optional<PartRange> range) {
  plan::Plan plan = plan_;
  plan.variants = {plan_.variants[variant]};
  plan.variants.front().rendition.value().encoder = settings;
  chain::StagePlacement placement = pass_.placement;
  if (variant < placement.encoders.size()) {
    placement.encoders = {placement.encoders[variant]};
  } else {
    placement.encoders.clear();
  }
  RETURN_IF_ERROR(Seek(range));

  TrialEncode trial;
  media::Timeline timeline = TimelineOf(pass_.input.source, plan);
  TaskOutput output(plan, std::make_unique<TrialWriter>(trial, range.has_value()));
  const OutputContext context{plan,          pass_.limits,          *demuxer_, timeline,    output,
                              pass_.tracker, output.report().notes, 0,         &pass_.input};
  RETURN_IF_ERROR(RunOutputs({&context, 1}, *demuxer_, placement,
                             {.other_tracks = false, .range = range ? &*range : nullptr}));
  RETURN_IF_ERROR(output.Finish());
  trial.report = output.report();
  return trial;
}

absl::Status TrialEncoder::Seek(std::optional<PartRange>& range) {
  // The video may begin a little after the output does, so there may be no keyframe before this.
  constexpr Micros kEarliestSeek = std::chrono::seconds(1);
  const plan::VideoInfo& video = plan_.video.value().source;
  const Micros from = range ? range->BeginTime() - range->LeadFor(video) : Micros(0);
  const bool seeks = from >= kEarliestSeek;
  // Reading a long file's index again can take longer than a trial.
  if (!demuxer_ || (plan_.pieces.empty() && !(seeks && demuxer_->SeeksRepeatably(video.track)))) {
    ASSIGN_OR_RETURN(demuxer_, pass_.input.demuxer->OpenAgain());
    if (plan_.start_offset > Micros(0) && demuxer_->index() == nullptr)
      RETURN_IF_ERROR(demuxer_->DistrustRestartingClock());
  }
  if (!plan_.pieces.empty()) return absl::OkStatus();
  if (range && seeks) return SeekToStretch(*demuxer_, plan_, from, *range);
  if (range) range->keyframe.reset();
  return SeekToStart(*demuxer_, plan_);
}

}  // namespace transcoded::pipeline
