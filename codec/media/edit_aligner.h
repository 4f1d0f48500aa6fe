#pragma once

#include <functional>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/plan/units.h"

namespace transcoded::media {

// libavformat starts each edit of an edit list at the first picture that it decodes. With B-frames
// that is not the first that is shown, so the edit is a few frames early or late. This moves each
// of a video's edits to its own time.
class EditAligner {
 public:
  // Gives the packet that follows `skip` others, of any track; null at the end.
  using Peek = std::function<absl::StatusOr<const AVPacket*>(size_t skip)>;

  EditAligner(std::vector<Micros> starts, AVRational time_base)
      : starts_(std::move(starts)), time_base_(time_base) {}

  // Takes each packet of the track, in order.
  absl::Status Align(AVPacket& packet, const Peek& peek);

 private:
  absl::StatusOr<int64_t> FindShift(const AVPacket& first, const Peek& peek) const;

  std::vector<Micros> starts_;
  AVRational time_base_;
  int64_t last_dts_ = INT64_MIN;
  int64_t shift_ = 0;
};

}  // namespace transcoded::media
