#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "codec/chain/picture_chain.h"
#include "codec/media/clock.h"
#include "codec/media/demuxer.h"

namespace transcoded::pipeline {

// The video that a task's own is scored against, decoded as far as it is asked for. Its times count
// from its input's start. Used by one thread.
class ReferenceVideo final : private chain::FrameClock {
 public:
  struct TimedFrame {
    TimeRange shown;
    stage::Frame frame;
  };

  // Its frames begin at `from`, or some way before. For a video part, which cannot repair the
  // clock, an unsteady one fails with kCannotSplit. What it is given by reference must outlive it.
  static absl::StatusOr<std::unique_ptr<ReferenceVideo>> Open(
      std::unique_ptr<media::Demuxer> demuxer, const plan::SourceInfo& source,
      const plan::VideoPlan& video, chain::StageFactory& stages, Micros from, bool of_part);

  // When the next frame is shown. Unset at the end.
  absl::StatusOr<std::optional<Micros>> NextTime();
  // Only when NextTime has given one.
  TimedFrame Take();

  // Whether some frame so far was, before it was deinterlaced.
  bool IsInterlaced() const { return interlaced_; }
  bool IsDamaged() const {
    return chain_.decoder().damaged_packets() > 0 || demuxer_->saw_damage();
  }

 private:
  ReferenceVideo(std::unique_ptr<media::Demuxer> demuxer, const plan::SourceInfo& source,
                 const plan::VideoPlan& video, chain::StageFactory& stages, bool of_part);
  absl::Status ReadPacket();
  absl::StatusOr<bool> Stamp(stage::FrameInfo& info) override;

  std::unique_ptr<media::Demuxer> demuxer_;
  const plan::VideoPlan& video_;
  const AVStream& stream_;
  const bool of_part_;
  const Micros origin_;
  media::Timeline timeline_;
  media::TrackClock clock_;
  chain::PictureChain chain_;
  // Those that the last packet gave.
  std::deque<TimedFrame> decoded_;
  bool interlaced_ = false;
  bool ended_ = false;
};

}  // namespace transcoded::pipeline
