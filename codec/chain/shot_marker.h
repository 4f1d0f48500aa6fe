#pragma once

#include <deque>
#include <optional>

#include "codec/chain/filter.h"
#include "codec/chain/rendition.h"
#include "codec/chain/stage_factory.h"
#include "codec/shots/shot_detector.h"

namespace transcoded::chain {

// A flag of our own on the packet of a frame that begins a shot. Part files keep it.
inline constexpr int kPacketBeginsShot = 1 << 24;

// The thumbnail in a packet of a plan for shots.
absl::StatusOr<shots::Thumbnail> ShotThumbnailOf(const AVPacket& packet);

// Sets `begins_shot` on frames. It holds back as many as the detector looks ahead.
class ShotMarker final : public Filter {
 public:
  // `video` has shot thumbnails. A part that begins within the video gives `trusted_from`: if too
  // few frames come before that time for its verdicts to be a whole task's, it cannot be split.
  ShotMarker(const plan::VideoPlan& video, StageFactory& stages,
             std::optional<int64_t> trusted_from, stage::FrameSink sink);

  absl::Status Push(stage::Frame frame) override;
  absl::Status Flush() override;

 private:
  absl::Status Open();
  absl::Status PassOnDecided();

  const plan::VideoPlan& video_;
  StageFactory& stages_;
  std::optional<int64_t> trusted_from_;
  stage::FrameSink sink_;
  plan::Notes notes_;
  shots::ShotDetector detector_;
  std::optional<Rendition> thumbnails_;
  std::deque<stage::Frame> held_;
  int64_t frames_ = 0;
};

}  // namespace transcoded::chain
