#pragma once

#include <functional>
#include <queue>
#include <vector>

#include "codec/media/demuxer.h"
#include "codec/plan/video_plan.h"

namespace transcoded::pipeline {

// Gives copied video its DTS where the container has none, as in Matroska and RTP. The true ones
// are the PTS in order, delayed by the depth of the reordering. libavformat works them out only
// once the reordering has begun, may repeat one then, and takes every packet for a whole frame.
class DecodingTimes {
 public:
  // It may look ahead in `demuxer`. All times are in the plan's time base, and `usual_step` is from
  // one packet to the next. The demuxer and the plan must outlive this.
  DecodingTimes(media::Demuxer& demuxer, const plan::VideoPlan& video, int64_t usual_step);

  // Takes each packet in turn, from a keyframe on, with the DTS that libavformat has given it.
  absl::StatusOr<int64_t> Next(int64_t pts, int64_t stated_dts, int64_t duration);

 private:
  absl::StatusOr<int64_t> EarliestShown(int64_t keyframe_pts) const;
  void BeginAt(int64_t dts, int64_t step);

  media::Demuxer& demuxer_;
  const plan::VideoPlan& video_;
  const AVStream& stream_;
  int64_t usual_step_;
  // The container has no DTS, and a frame may come as two packets.
  bool ignores_stated_;
  // In packets.
  int reordering_;
  int64_t packets_ = 0;
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> unused_times_;
  int64_t last_dts_ = AV_NOPTS_VALUE;
  bool lacked_dts_ = false;
};

}  // namespace transcoded::pipeline
