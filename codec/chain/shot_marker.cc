#include "codec/chain/shot_marker.h"

#include "base/errors.h"

namespace transcoded::chain {

absl::StatusOr<shots::Thumbnail> ShotThumbnailOf(const AVPacket& packet) {
  if (packet.size != shots::Thumbnail::kBytes)
    return Error(kOutputMismatch, "a thumbnail has the wrong size");
  return shots::Thumbnail(media::BytesOf(packet).first<shots::Thumbnail::kBytes>());
}

ShotMarker::ShotMarker(const plan::VideoPlan& video, StageFactory& stages,
                       std::optional<int64_t> trusted_from, stage::FrameSink sink)
    : video_(video), stages_(stages), trusted_from_(trusted_from), sink_(std::move(sink)) {}

absl::Status ShotMarker::Open() {
  const plan::RenditionPlan& plan = video_.shot_thumbnails.value();
  ASSIGN_OR_RETURN(std::unique_ptr<stage::Encoder> encoder, stages_.OpenEncoder(plan, notes_));
  thumbnails_.emplace(video_.source, plan, stages_.MakeConverter(), nullptr, std::move(encoder),
                      notes_, [this](media::PacketPtr packet) {
                        ASSIGN_OR_RETURN(const shots::Thumbnail picture, ShotThumbnailOf(*packet));
                        detector_.Add(picture);
                        return absl::OkStatus();
                      });
  return absl::OkStatus();
}

absl::Status ShotMarker::Push(stage::Frame frame) {
  if (trusted_from_ && frames_ <= kShotHistory && frame.info().pts >= *trusted_from_)
    return Error(kCannotSplit, "too few frames come before a part to tell where its shots begin");
  ++frames_;
  if (!thumbnails_) RETURN_IF_ERROR(Open());
  RETURN_IF_ERROR(thumbnails_.value().Encode(frame));
  held_.push_back(std::move(frame));
  return PassOnDecided();
}

absl::Status ShotMarker::Flush() {
  if (thumbnails_) RETURN_IF_ERROR(thumbnails_->Flush());
  detector_.Finish();
  return PassOnDecided();
}

absl::Status ShotMarker::PassOnDecided() {
  while (const std::optional<bool> begins_shot = detector_.Next()) {
    stage::Frame frame = std::move(held_.front());
    held_.pop_front();
    frame.info().begins_shot = *begins_shot;
    RETURN_IF_ERROR(sink_(std::move(frame)));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::chain
