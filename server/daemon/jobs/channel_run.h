#pragma once

// One run of a stored channel, from the start of its process to the end of it.

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "server/common/system/waker.h"
#include "server/daemon/jobs/services.h"
#include "transcode/v1/channel.pb.h"

namespace transcoded::jobs {

// Whoever keeps the channel running. Only the run's thread calls it, and nothing here may block.
class ChannelOwner {
 public:
  enum class Order {
    kRun,
    // Finish the outputs for good: playlists are closed.
    kStop,
    // Finish the files, but leave the playlists open for another run.
    kSuspend,
    // Write nothing more, since another node may be running the channel.
    kAbandon,
  };

  virtual ~ChannelOwner() = default;

  // Wake the run's waker when the answer changes.
  virtual Order order() const = 0;
  // On the steady clock; may be infinite. The channel's process ends then even if the daemon is
  // stuck.
  virtual Seconds lease_end() const = 0;
  // Called a few times a second, once the channel's process is up. No `play_url` is set.
  virtual void Report(const transcode::v1::ChannelStatus& status) = 0;
};

// Refuses what this daemon could not run, whatever the source sends. It makes the missing folders
// if the spec asks for that.
absl::Status CheckChannel(const Services& services, const transcode::v1::ChannelSpec& spec);

// Whether its source or its backup waits for a sender, which ties it to one node.
bool Listens(const transcode::v1::ChannelSpec& spec);

// Without the secrets in its URLs.
transcode::v1::ChannelSpec Redacted(transcode::v1::ChannelSpec spec);

// Runs the channel on this thread. It succeeds once it has obeyed an order other than kRun, and
// fails if the channel as a whole has, or a stop could not finish its files; a source or an output
// that fails is only reported. If the order is kStop from the start, it only closes what an earlier
// run has left open.
absl::Status RunChannel(const Services& services, const transcode::v1::ChannelSpec& spec,
                        const std::string& name, const std::string& client, ChannelOwner& owner,
                        const std::shared_ptr<system::Waker>& waker);

}  // namespace transcoded::jobs
