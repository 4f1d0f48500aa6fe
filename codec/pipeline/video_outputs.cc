#include "codec/pipeline/video_outputs.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "codec/pipeline/comparison.h"
#include "codec/plan/on_demand_plan.h"

namespace transcoded::pipeline {
namespace {

chain::Selection SelectionOf(const plan::Plan& plan, const plan::VideoPlan& video,
                             const PartRange* range) {
  chain::Selection selection{
      .time_base = video.time_base, .rate = video.constant_rate, .spread = video.spread};
  if (plan.end && !video.spread) selection.end = ToTicks(*plan.end, video.time_base);
  // Stills are numbered from the first instant, even where the video starts later than the audio.
  if (plan.IsImages()) selection.begin = 0;
  selection.examined_end = selection.end;
  if (range == nullptr) return selection;
  if (range->keyframe > 0)
    selection.examined_begin = av_rescale_q(*range->keyframe, range->time_base, video.time_base);
  if (range->stands_alone)
    selection.longest_blank = ToTicks(plan::LongestBlank(video.frame_rate), video.time_base);
  if (range->begin)
    selection.begin = av_rescale_q(*range->begin, range->time_base, video.time_base);
  if (range->end) selection.end = av_rescale_q(*range->end, range->time_base, video.time_base);
  return selection;
}

absl::Status AccountForFrame(const OutputContext& context, bool is_part,
                             const stage::Frame& frame) {
  context.output.CountFrame();
  if (!frame.info().stands_in) return absl::OkStatus();
  // A whole task measures the video more thoroughly.
  if (is_part) return Error(kCannotSplit, "the video ends sooner than it was measured to");
  context.notes.Warn(plan::Warning::kInputCutShort,
                     "the video's end cannot be decoded, so its last picture is repeated");
  return absl::OkStatus();
}

}  // namespace

VideoOutputs::VideoOutputs(std::span<const OutputContext> outputs) {
  for (const OutputContext& context : outputs) {
    const std::optional<plan::VideoPlan>& video = context.plan.video;
    if (video && video->decoded) outputs_.push_back({context, *video});
  }
}

absl::Status VideoOutputs::Open(const chain::StagePlacement& placement, chain::FrameClock& clock) {
  std::vector<const plan::RenditionPlan*> renditions;
  for (const Output& output : outputs_) {
    for (const plan::VariantPlan& variant : output.context.plan.variants) {
      if (variant.rendition) renditions.push_back(&*variant.rendition);
    }
  }
  const auto& [context, video] = outputs_.front();
  ASSIGN_OR_RETURN(
      stages_, chain::StageFactory::Create({video, std::move(renditions), /*live=*/false,
                                            context.limits, placement, context.tracker, notes_}));
  chain_ = std::make_unique<chain::PictureChain>(video, video.decoded_time_base, *stages_, clock);
  return absl::OkStatus();
}

absl::Status VideoOutputs::AddRenditions(const PartRange* range) {
  for (const Output& output : outputs_) RETURN_IF_ERROR(AddOutput(output, range));
  return absl::OkStatus();
}

absl::StatusOr<graphics::CueReader*> VideoOutputs::OpenCues(const Output& wanted,
                                                            const PartRange* range) {
  const std::optional<plan::BurnPlan>& burn = wanted.video.effects.burn;
  if (!burn) return nullptr;
  const OutputContext& context = wanted.context;
  const plan::SourceInfo& input = context.input->source.Input(burn->input);
  graphics::CueReader::Source source{
      std::bind_front(&ProbedInput::OpenAgain, context.input, burn->input), burn->track,
      input.start, input.video};
  if (range != nullptr && context.plan.pieces.empty())
    source.part_begin = context.plan.start_offset + range->BeginTime();
  source.may_lose_long_cues = range != nullptr && range->stands_alone;
  ASSIGN_OR_RETURN(cues_.emplace_back(),
                   graphics::CueReader::Open(std::move(source), context.notes, context.tracker));
  return cues_.back().get();
}

absl::Status VideoOutputs::AddOutput(const Output& wanted, const PartRange* range) {
  const auto& [context, video] = wanted;
  TaskOutput& output = context.output;
  graphics::Artwork artwork{&context.input->further.images()};
  ASSIGN_OR_RETURN(artwork.cues, OpenCues(wanted, range));
  chain::PictureChain::Branch& branch =
      chain_->AddOutput(video, SelectionOf(context.plan, video, range),
                        std::bind_front(AccountForFrame, context, range != nullptr));
  if (context.plan.comparison) {
    branch.EndWith(MakeComparison(context, *stages_, range));
    return absl::OkStatus();
  }
  for (size_t variant = 0; variant < output.plan().variants.size(); ++variant) {
    const std::optional<plan::RenditionPlan>& plan = output.plan().variants[variant].rendition;
    if (!plan) continue;
    // The video is a variant's first track.
    ASSIGN_OR_RETURN(const chain::Rendition* rendition,
                     branch.AddRendition(*plan, artwork, context.notes,
                                         std::bind_front(&TaskOutput::Write, &output, variant, 0)));
    renditions_.emplace_back(rendition, &output.report().files[variant]);
    const stage::Encoder& encoder = rendition->encoder();
    output.AddTrack(variant, {&encoder.parameters(), video.time_base,
                              &context.demuxer.stream(video.source.track), video.frame_rate,
                              plan->hdr, encoder.name()});
  }
  return absl::OkStatus();
}

void VideoOutputs::AccountFor(const stage::Decoder& decoder, int64_t missing) {
  damaged_pictures_ += std::max(decoder.damaged_packets(), missing);
  if (std::ranges::count(decoder_names_, decoder.name()) == 0)
    decoder_names_.push_back(decoder.name());
}

void VideoOutputs::Report() {
  for (const auto& [rendition, file] : renditions_) file->vmaf = rendition->vmaf();
  if (damaged_pictures_ > 0) {
    notes_.Warn(plan::Warning::kInputDamaged,
                absl::StrFormat("the video is damaged: %d pictures are flawed or missing",
                                damaged_pictures_));
  }
  for (const auto& [context, video] : outputs_) {
    context.output.report().decoder = absl::StrJoin(decoder_names_, "+");
    context.output.report().converter = stages_->converter_name();
    context.notes.AddAll(notes_);
    const bool leapt =
        context.timeline.leaps > 0 && video.effects.burn && video.effects.burn->input.empty();
    if (leapt)
      context.notes.Warn(
          plan::Warning::kTrackDropped,
          "the input's clock leaps, so the burnt subtitles after that are missing or misplaced");
  }
}

}  // namespace transcoded::pipeline
