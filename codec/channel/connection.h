#pragma once

#include "codec/channel/source.h"
#include "codec/channel/switcher.h"
#include "codec/media/demuxer.h"
#include "codec/plan/notes.h"

namespace transcoded::channel {

// What the connections of one source share. Only the thread that reads them uses it.
struct IngestState {
  // The source's number at the switcher.
  int number = 0;
  LiveSource& source;
  const plan::Limits& limits;
  Switcher& switcher;
  media::ProgressTracker& tracker;
  // Holds a source to real time, for a receiver that cannot hold the channel back.
  bool paced = false;
  // Outputs may begin at any keyframe, and so need every header from the start.
  bool needs_headers = false;
  // The latest parameter sets of this connection.
  std::vector<uint8_t> video_header;
  plan::Notes notes;
};

// Reads a connection that is on air, until it ends or, with PREEMPTED, goes off air. It gives the
// switcher its pictures, still compressed, and its finished audio, on a clock that begins at
// `resume`.
absl::Status FollowConnection(media::Demuxer& demuxer, const plan::SourceInfo& source,
                              const plan::ChannelLayout& layout, std::optional<Micros> resume,
                              IngestState& state);

}  // namespace transcoded::channel
