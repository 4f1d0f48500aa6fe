#pragma once

#include <functional>
#include <map>

#include "codec/channel/channel_plan.h"
#include "codec/channel/source.h"
#include "codec/media/demuxer.h"
#include "codec/plan/notes.h"

namespace transcoded::channel {

// What a source's connections share. Only the thread that reads them uses it.
struct IngestState {
  const LiveSource& source;
  const plan::Limits& limits;
  IngestQueue& queue;
  media::ProgressTracker& tracker;
  // Holds a source to real time, for a receiver that cannot hold the channel back.
  bool paced = false;
  // Called once, before the first item. The plan outlives the channel's threads.
  std::function<const ChannelPlan&(std::unique_ptr<const ChannelPlan>)> announce;

  const ChannelPlan* channel_plan = nullptr;
  // Where each of the output's tracks has come to.
  std::map<int, Micros> ends;
  plan::Notes notes;
};

// Reads one connection to its end. It puts its pictures, still compressed, and its finished audio
// into the ingest queue, on a clock that goes on from the last connection's. `plan` is the
// channel's.
absl::Status FollowConnection(media::Demuxer& demuxer, const plan::SourceInfo& source,
                              const plan::Plan& plan, IngestState& state);

}  // namespace transcoded::channel
