#pragma once

#include "codec/media/demuxer.h"
#include "codec/plan/video_plan.h"
#include "codec/stage/decode_times.h"

namespace transcoded::pipeline {

// Gives copied video its DTS where the container has none, as in Matroska and RTP. The true ones
// are the PTS in order, delayed by the depth of the reordering. libavformat works them out only
// once the reordering has begun, may repeat one then, takes every packet for a whole frame, and
// never gets over a clock that restarts.
class DtsRepair {
 public:
  // It may look ahead in `demuxer`. All times are in the plan's time base, and `usual_step` is from
  // one packet to the next. The demuxer and the plan must outlive this.
  DtsRepair(media::Demuxer& demuxer, const plan::VideoPlan& video, int64_t usual_step);

  // Takes each packet in turn, from a keyframe on, with the DTS that libavformat has given it.
  absl::StatusOr<int64_t> Next(const AVPacket& packet);

 private:
  bool RestartsClock(const AVPacket& packet) const;
  absl::StatusOr<int64_t> EarliestShown(int64_t keyframe_pts) const;

  media::Demuxer& demuxer_;
  const plan::VideoPlan& video_;
  const AVStream& stream_;
  int64_t usual_step_;
  // The container has no DTS, and a frame may come as two packets.
  bool has_lone_fields_;
  bool ignores_stated_ = has_lone_fields_;
  // In packets.
  int reordering_;
  int64_t packets_ = 0;
  stage::DecodeTimes derived_{/*first=*/0, /*step=*/0, /*reorder_delay=*/0};
  int64_t latest_pts_ = AV_NOPTS_VALUE;
  int64_t last_dts_ = AV_NOPTS_VALUE;
  bool lacked_dts_ = false;
};

}  // namespace transcoded::pipeline
