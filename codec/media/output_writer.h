#pragma once

#include <vector>

#include "absl/time/time.h"
#include "codec/media/muxer.h"
#include "codec/media/splice_cue.h"

namespace transcoded::media {

// For each variant, its tracks.
using VariantHeaders = std::vector<std::vector<TrackHeader>>;

// Stores a task's packets. What it is made from must outlive it.
class OutputWriter {
 public:
  virtual ~OutputWriter() = default;

  virtual absl::Status Open(const VariantHeaders& headers) = 0;
  virtual absl::Status Write(size_t variant, int track, PacketPtr packet) = 0;
  // Marks a discontinuity in a live output: each video goes on from a keyframe, later on the same
  // clock, perhaps with another encoder's parameter sets. Only HLS and DASH have a way to say so.
  virtual absl::Status Resume(const VariantHeaders& /*headers*/) { return absl::OkStatus(); }
  // Whether Resume deals with other parameter sets, so that keyframes need not bring them.
  virtual bool TakesNewHeaders() const { return false; }
  // For a source that keeps real time, before Open or Resume: from there on, `time` on the output's
  // clock stands for that time of day.
  virtual void SetTimeOfDay(Micros /*time*/, absl::Time /*time_of_day*/) {}
  // Comes before the packets of its time. Encoded video has a keyframe at its first frame from
  // then.
  virtual absl::Status AddCue(const SpliceCue& /*cue*/) { return absl::OkStatus(); }
  virtual absl::Status Finish() = 0;
  // In place of Finish, for a live output that another writer is to carry on.
  virtual absl::Status Suspend() { return Finish(); }
  virtual int64_t size(size_t variant) const = 0;
  // For numbered clips: the time that each covers.
  virtual std::vector<TimeRange> clips() const { return {}; }
};

}  // namespace transcoded::media
