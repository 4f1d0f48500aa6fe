#pragma once

#include <functional>
#include <map>

#include "codec/live/programme.h"
#include "codec/live/source.h"
#include "codec/media/demuxer.h"
#include "codec/plan/notes.h"

namespace transcoded {

// What a source's connections share. Only the thread that reads them uses it.
struct Continuity {
  const LiveSource& source;
  const Limits& limits;
  Inbox& inbox;
  ProgressTracker& tracker;
  // Holds a source to real time, for a receiver that cannot hold the channel back.
  bool paced = false;
  // Called once, before the first arrival. The programme outlives the channel's threads.
  std::function<const Programme&(std::unique_ptr<const Programme>)> announce;

  const Programme* programme = nullptr;
  // Where each of the outputs' tracks has come to.
  std::map<int, Micros> ends;
  Notes notes;
};

// Reads one connection to its end. It puts its pictures, still compressed, and its finished sound
// into the inbox, on a clock that goes on from the last connection's. `plan` is the channel's.
absl::Status FollowConnection(Demuxer& demuxer, const SourceInfo& source, const Plan& plan,
                              Continuity& continuity);

}  // namespace transcoded
