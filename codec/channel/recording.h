#pragma once

#include <memory>
#include <optional>

#include "base/recording_name.h"
#include "codec/channel/output_monitor.h"
#include "codec/channel/wall_clock.h"
#include "codec/media/output_writer.h"

namespace transcoded::channel {

struct RecordingRules {
  RecordingName name;
  // A new file begins at the first keyframe after each multiple of this, in local time.
  std::optional<Micros> length;
  std::optional<Micros> retention;
};

// Takes what the request says of them out of it, which leaves the request of one file.
absl::StatusOr<RecordingRules> TakeRecordingRules(plan::Request& request);

// All that it refers to must outlive the recording.
struct RecordingOptions {
  const RecordingRules& rules;
  int folder = -1;
  const plan::Plan& plan;
  // Has the tags.
  const AVFormatContext& source;
  const WallClock& clock;
  OutputMonitor& monitor;
  media::ProgressTracker& tracker;
};

// Writes a channel to files that each play alone, and never replaces one. Its first packet must be
// a keyframe. A pause or new parameter sets also begin a new file.
std::unique_ptr<media::OutputWriter> MakeRecording(const RecordingOptions& options);

// Removes the recording's files that were last written longer ago than its retention, but for
// `in_use`. It does what it can, and tries the rest next time.
void ExpireRecordings(const RecordingRules& rules, int folder, const std::string& in_use);

}  // namespace transcoded::channel
