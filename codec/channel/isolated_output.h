#pragma once

#include <functional>
#include <memory>

#include "codec/channel/output_monitor.h"
#include "codec/channel/wall_clock.h"
#include "codec/media/output_writer.h"

namespace transcoded::channel {

// All that it refers to must outlive the output.
struct IsolatedOutputOptions {
  // Called on the output's thread for each attempt, once the writer of the last has been destroyed.
  std::function<absl::StatusOr<std::unique_ptr<media::OutputWriter>>()> make_writer;
  // As the writers' TakesNewHeaders.
  bool takes_new_headers = false;
  // The writers list dates, which must keep to the wall clock.
  bool lists_dates = false;
  // How far it may fall behind before it counts as failed.
  Micros patience{0};
  // The pause between attempts grows to this.
  Micros longest_pause{0};
  const WallClock& clock;
  OutputMonitor& monitor;
  // The writers'. It is cancelled to end their waits.
  media::ProgressTracker& tracker;
};

// A writer that never fails and never waits. It queues what it is given for a thread of its own,
// which passes it on. When the real writer fails or falls behind, another begins at a later
// keyframe. Finish and Suspend return at once, and the destructor gives them a few seconds.
std::unique_ptr<media::OutputWriter> MakeIsolatedOutput(IsolatedOutputOptions options);

}  // namespace transcoded::channel
