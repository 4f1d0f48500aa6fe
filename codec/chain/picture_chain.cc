#include "codec/chain/picture_chain.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/chain/deinterlacer.h"
#include "codec/chain/shot_marker.h"
#include "codec/media/demuxer.h"

namespace transcoded::chain {

PictureChain::PictureChain(const plan::VideoPlan& video, AVRational time_base, StageFactory& stages,
                           FrameClock& clock)
    : video_(video),
      time_base_(time_base),
      stages_(stages),
      clock_(clock),
      shared_filters_([this](const stage::Frame& frame) { return PushToOutputs(frame); }) {
  // The filters that all outputs share, in order.
  shared_filters_.Add<Deinterlacer>(video.deinterlace, stages.MakeConverter());
}

PictureChain::Branch::Branch(PictureChain& chain, const plan::VideoPlan& video,
                             const Selection& selection, stage::FrameSink on_frame)
    : chain_(chain),
      video_(video),
      begins_midway_(selection.begin > 0),
      on_frame_(std::move(on_frame)),
      filters_([this](const stage::Frame& frame) { return Encode(frame); }),
      examiner_(video.shot_thumbnails ? AddShotFilters(selection) : nullptr),
      // An output's own filters follow the selector, so that they see only the frames that it
      // keeps.
      selector_(filters_.Add<FrameSelector>(selection)) {}

const FrameSelector* PictureChain::Branch::AddShotFilters(const Selection& selection) {
  const FrameSelector& examiner = filters_.Add<FrameSelector>(
      Selection{selection.time_base, selection.examined_begin, selection.examined_end});
  filters_.Add<ShotMarker>(video_, chain_.stages_,
                           selection.examined_begin ? selection.begin : std::nullopt);
  return &examiner;
}

PictureChain::Branch& PictureChain::AddOutput(const plan::VideoPlan& video,
                                              const Selection& selection,
                                              stage::FrameSink on_frame) {
  return branches_.emplace_back(*this, video, selection, std::move(on_frame));
}

absl::StatusOr<const Rendition*> PictureChain::Branch::AddRendition(const plan::RenditionPlan& plan,
                                                                    graphics::Artwork artwork,
                                                                    plan::Notes& notes,
                                                                    media::PacketSink sink) {
  StageFactory& stages = chain_.stages_;
  ASSIGN_OR_RETURN(std::unique_ptr<stage::Encoder> encoder, stages.OpenEncoder(plan, notes));
  std::unique_ptr<graphics::Compositor> compositor;
  if (video_.effects.Any()) {
    ASSIGN_OR_RETURN(compositor,
                     graphics::Compositor::Create(
                         video_.effects, plan.encoder, artwork,
                         std::bind_front(&StageFactory::BringToConverter, &stages), notes));
  }
  Rendition& rendition =
      renditions_.emplace_back(video_.source, plan, stages.MakeConverter(), std::move(compositor),
                               std::move(encoder), notes, std::move(sink));
  if (plan.scored) {
    ASSIGN_OR_RETURN(std::unique_ptr<RenditionScorer> scorer,
                     RenditionScorer::Open(stages, video_, plan, rendition.encoder().parameters(),
                                           artwork, begins_midway_));
    rendition.ScoreWith(std::move(scorer));
  }
  return &rendition;
}

void PictureChain::Branch::ForceKeyframe() {
  for (Rendition& rendition : renditions_) rendition.ForceKeyframe();
}

absl::Status PictureChain::OpenDecoder(const AVStream& stream) {
  ASSIGN_OR_RETURN(decoder_, stages_.OpenDecoder(stream, video_));
  return absl::OkStatus();
}

absl::Status PictureChain::Decode(const AVPacket* packet) {
  RETURN_IF_ERROR(stages_.tracker().Step());
  return decoder_->Decode(packet,
                          [this](stage::Frame frame) { return OnDecoded(std::move(frame)); });
}

absl::Status PictureChain::OnDecoded(stage::Frame decoded) {
  ASSIGN_OR_RETURN(const bool wanted, clock_.Stamp(decoded.info()));
  if (!wanted) return absl::OkStatus();
  RETURN_IF_ERROR(media::CheckPictureSize(decoded.picture().size, stages_.limits()));
  if (const std::optional<bool>& top_first = video_.source.container_says_top_field_first) {
    decoded.info().interlaced = true;
    decoded.info().top_field_first = *top_first;
  }
  ASSIGN_OR_RETURN(stage::Frame frame, stages_.BringToConverter(std::move(decoded)));
  if (stages_.live()) last_frame_ = frame.Share();
  return shared_filters_.Push(std::move(frame));
}

absl::Status PictureChain::RepeatLastFrame(int64_t pts) {
  if (!last_frame_) return Error(kInternal, "there is no frame to repeat");
  last_frame_->info().pts = pts;
  last_frame_->info().captions.clear();
  return shared_filters_.Push(last_frame_->Share());
}

absl::Status PictureChain::PushToOutputs(const stage::Frame& frame) {
  for (Branch& branch : branches_) RETURN_IF_ERROR(branch.Push(frame.Share()));
  return absl::OkStatus();
}

int64_t PictureChain::Branch::ToOutputTime(int64_t chain_time) const {
  return av_rescale_q(chain_time, chain_.time_base_, video_.time_base);
}

absl::Status PictureChain::Branch::Push(stage::Frame frame) {
  frame.info().pts = ToOutputTime(frame.info().pts);
  frame.info().duration = ToOutputTime(frame.info().duration);
  return filters_.Push(std::move(frame));
}

absl::Status PictureChain::Branch::Encode(const stage::Frame& frame) {
  RETURN_IF_ERROR(chain_.stages_.tracker().Step());
  if (drop_policy_ != nullptr && !drop_policy_->Keeps(frame.info())) return absl::OkStatus();
  // Every rendition is given the frame before any is waited for, so that all engines work at once.
  for (Rendition& rendition : renditions_) RETURN_IF_ERROR(rendition.Encode(frame));
  if (last_stage_) RETURN_IF_ERROR(last_stage_->Push(frame.Share()));
  RETURN_IF_ERROR(on_frame_(frame.Share()));
  return chain_.stages_.live() ? chain_.Collect(stage::Encoder::Wait::kForAllButNewest)
                               : absl::OkStatus();
}

absl::Status PictureChain::Collect(stage::Encoder::Wait wait) {
  for (Branch& branch : branches_) {
    for (Rendition& rendition : branch.renditions_) RETURN_IF_ERROR(rendition.Collect(wait));
  }
  return absl::OkStatus();
}

absl::Status PictureChain::Flush() {
  RETURN_IF_ERROR(shared_filters_.Flush());
  // A live frame collects from every branch's encoders, so none may be flushed before the last.
  for (Branch& branch : branches_) RETURN_IF_ERROR(branch.filters_.Flush());
  for (Branch& branch : branches_) {
    for (Rendition& rendition : branch.renditions_) RETURN_IF_ERROR(rendition.Flush());
    if (branch.last_stage_) RETURN_IF_ERROR(branch.last_stage_->Flush());
  }
  return absl::OkStatus();
}

bool PictureChain::IsComplete() const {
  return std::ranges::all_of(branches_, [](const Branch& branch) {
    return branch.selector_.IsComplete() ||
           (branch.examiner_ != nullptr && branch.examiner_->IsComplete());
  });
}

bool PictureChain::NeedsFrameShown(int64_t from, int64_t until) const {
  return std::ranges::any_of(branches_, [&](const Branch& branch) {
    return branch.selector_.HasInstantIn(branch.ToOutputTime(from), branch.ToOutputTime(until));
  });
}

}  // namespace transcoded::chain
