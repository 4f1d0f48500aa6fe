#pragma once

#include <memory>
#include <optional>

#include "codec/channel/dial.h"
#include "codec/channel/source.h"

namespace transcoded::channel {

// One protocol's way of getting a stream from a server. Used by one thread.
class Puller {
 public:
  virtual ~Puller() = default;

  // One attempt. Null when the stream is over, as a playlist with an end is. A Read of the result
  // that fails says why the connection has ended. `abandoned` and `notes` last as long as this
  // does.
  virtual absl::StatusOr<std::unique_ptr<media::ByteSource>> Pull(Micros deadline,
                                                                  const Abandoned& abandoned,
                                                                  SourceNotes& notes) = 0;
};

// Pulls again whenever a connection ends, and tells of each failure as its trouble. With a
// `reconnect_timeout` it gives up on a server that stays away so long, or that refuses it from the
// start. Without one it never does.
std::unique_ptr<LiveSource> MakePulledSource(std::unique_ptr<Puller> puller, Delivery delivery,
                                             std::optional<Micros> reconnect_timeout,
                                             media::ProgressTracker& tracker);

}  // namespace transcoded::channel
