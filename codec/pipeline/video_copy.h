#pragma once

#include <vector>

#include "codec/pipeline/track.h"

namespace transcoded {

// Passes a video's packets, unchanged but for their times, to the outputs that copy it.
class VideoCopy {
 public:
  VideoCopy(const TaskContext& task, const VideoPlan& video);

  absl::Status AddOutput(size_t output);
  absl::Status Copy(const AVPacket& packet);

 private:
  int64_t Rescale(int64_t stamp) const;

  TaskContext task_;
  const VideoPlan& video_;
  const AVStream& stream_;
  int64_t frame_ticks_;
  TrackClock clock_;
  std::vector<size_t> outputs_;
  ParametersPtr parameters_;
  int64_t packets_ = 0;
  int64_t first_dts_ = 0;
};

}  // namespace transcoded
