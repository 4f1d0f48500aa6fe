#include "codec/chain/rendition_scorer.h"

#include <numeric>

#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/chain/conversions.h"
#include "codec/plan/score_plan.h"
#include "codec/score/vmaf.h"

namespace transcoded::chain {
namespace {

// Well beyond any encoder's lookahead.
constexpr size_t kMostWaitingReferences = 600;

plan::Rect Enlarged(plan::Rect rect, plan::Size from, plan::Size to) {
  const auto scale = [](int length, int before, int after) {
    return static_cast<int>(int64_t{length} * after / before / 2 * 2);
  };
  return {scale(rect.x, from.width, to.width), scale(rect.y, from.height, to.height),
          scale(rect.width, from.width, to.width), scale(rect.height, from.height, to.height)};
}

absl::Status DoesNotDecode() {
  return Error(kOutputMismatch, "the encoded video does not decode to the frames that went in");
}

}  // namespace

RenditionScorer::RenditionScorer(StageFactory& stages, const plan::VideoPlan& video,
                                 const plan::RenditionPlan& rendition)
    : stages_(stages),
      video_(video),
      rendition_(rendition),
      enlarged_(rendition.encoder),
      source_converter_(stages.MakeConverter()),
      decoded_converter_(stages.MakeConverter()),
      format_(media::Allocated(avformat_alloc_context())) {
  enlarged_.size = plan::ScoredSize(video.source, rendition);
}

absl::StatusOr<std::unique_ptr<RenditionScorer>> RenditionScorer::Open(
    StageFactory& stages, const plan::VideoPlan& video, const plan::RenditionPlan& rendition,
    const AVCodecParameters& encoded, graphics::Artwork artwork, bool begins_midway) {
  std::unique_ptr<RenditionScorer> self(new RenditionScorer(stages, video, rendition));
  self->begins_midway_ = begins_midway;
  if (video.effects.Any()) {
    ASSIGN_OR_RETURN(
        self->compositor_,
        graphics::Compositor::Create(video.effects, self->enlarged_, artwork,
                                     std::bind_front(&StageFactory::BringToConverter, &stages),
                                     self->repeated_notes_));
  }
  RETURN_IF_ERROR(self->OpenDecoder(encoded));
  ASSIGN_OR_RETURN(self->scorer_, stages.MakeScorer(self->enlarged_.size));
  return self;
}

absl::Status RenditionScorer::OpenDecoder(const AVCodecParameters& encoded) {
  const plan::EncoderSettings& settings = rendition_.encoder;
  AVStream& stream = *media::Allocated(avformat_new_stream(format_.get(), nullptr));
  stream.time_base = settings.time_base;
  RETURN_IF_ERROR(media::CheckAv(avcodec_parameters_copy(stream.codecpar, &encoded),
                                 "describing the encoded video"));
  const plan::VideoPlan video{.source = {.codec = plan::NameOf(settings.codec),
                                         .bit_depth = settings.bit_depth,
                                         .shape = {settings.size}}};
  ASSIGN_OR_RETURN(decoder_, stages_.OpenSecondDecoder(stream, video));
  return absl::OkStatus();
}

absl::Status RenditionScorer::AddSource(const stage::Frame& frame) {
  if (references_.size() == kMostWaitingReferences) return DoesNotDecode();
  stage::Conversion conversion =
      ConversionOf(frame, video_.source, rendition_, FormatForScoring(frame.picture()));
  conversion.layout.target = Enlarged(conversion.layout.target, conversion.size, enlarged_.size);
  conversion.size = enlarged_.size;
  conversion.interpolation = pixel::Interpolation::kBicubic;
  ASSIGN_OR_RETURN(stage::Frame reference, source_converter_->Convert(frame, conversion));
  if (compositor_) {
    ASSIGN_OR_RETURN(reference, compositor_->Apply(std::move(reference),
                                                   /*shared=*/!conversion.Changes(frame.picture()),
                                                   frame.info(), *source_converter_));
  }
  reference.info().pts = frame.info().pts;
  references_.push_back(std::move(reference));
  return absl::OkStatus();
}

absl::Status RenditionScorer::AddPacket(const AVPacket& packet) {
  return decoder_->Decode(&packet, std::bind_front(&RenditionScorer::Compare, this));
}

absl::Status RenditionScorer::Compare(stage::Frame decoded) {
  RETURN_IF_ERROR(stages_.tracker().Step());
  if (references_.empty() || references_.front().info().pts != decoded.info().pts)
    return DoesNotDecode();
  ASSIGN_OR_RETURN(const stage::Frame frame, stages_.BringToConverter(std::move(decoded)));
  const stage::Conversion enlarging{
      .layout = {plan::Rect::Of(frame.picture().size), plan::Rect::Of(enlarged_.size)},
      .size = enlarged_.size,
      .format = FormatForScoring(frame.picture()),
      .interpolation = pixel::Interpolation::kBicubic};
  ASSIGN_OR_RETURN(stage::Frame distorted, decoded_converter_->Convert(frame, enlarging));
  stage::Frame reference = std::move(references_.front());
  references_.pop_front();
  stage::Frame previous = std::exchange(previous_, reference.Share()).value_or(reference.Share());
  return scorer_->Add({std::move(reference), std::move(distorted), std::move(previous)}, features_);
}

absl::Status RenditionScorer::Finish() {
  RETURN_IF_ERROR(decoder_->Decode(nullptr, std::bind_front(&RenditionScorer::Compare, this)));
  if (!references_.empty() || decoder_->damaged_packets() > 0) return DoesNotDecode();
  RETURN_IF_ERROR(scorer_->Drain(features_));
  if (features_.empty()) return absl::OkStatus();
  // The frame before is another part's, so the motion from it can only be estimated.
  if (begins_midway_ && features_.size() > 1) features_[0].motion = features_[1].motion;
  const std::vector<double> scores = score::VmafOf(features_);
  vmaf_ = std::reduce(scores.begin(), scores.end()) / static_cast<double>(scores.size());
  return absl::OkStatus();
}

}  // namespace transcoded::chain
