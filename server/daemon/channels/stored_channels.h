#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/channels/options.h"
#include "server/daemon/jobs/identity.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/store/channel_store.h"
#include "transcode/v1/channel.pb.h"

namespace transcoded::channels {

namespace v1 = transcode::v1;

class ChannelSupervisor;

// Everything that a daemon does for stored channels. To a client, another's channel does not exist.
// Thread-safe.
class StoredChannels {
 public:
  // Not OK once the client has gone, or the daemon will wait no longer.
  using Interruption = std::function<absl::Status()>;

  // `services` and `database`, which has been migrated, must outlive it.
  static absl::StatusOr<std::unique_ptr<StoredChannels>> Open(ChannelOptions options,
                                                              const jobs::Services& services,
                                                              store::Database& database);
  ~StoredChannels();

  // Begins to run channels.
  void Run();
  // Begins to hand them back, with their playlists open.
  void Suspend();
  // Returns false if one is stuck, and this object cannot be destroyed.
  bool WaitUntilSuspended(Seconds patience);

  // These wait for the database.
  absl::StatusOr<v1::Channel> Create(const jobs::Identity& client,
                                     const v1::CreateChannelRequest& request);
  absl::StatusOr<v1::Channel> Get(const jobs::Identity& client, const std::string& name);
  absl::StatusOr<v1::ListChannelsResponse> List(const jobs::Identity& client,
                                                const v1::ListChannelsRequest& request);
  absl::StatusOr<v1::Channel> Start(const jobs::Identity& client, const std::string& name);
  // Waits a while for the outputs to be finished, and then answers with STOPPING.
  absl::StatusOr<v1::Channel> Stop(const jobs::Identity& client, const std::string& name,
                                   const Interruption& interruption);
  // A failure can leave the channel stopped.
  absl::Status Delete(const jobs::Identity& client, const std::string& name,
                      const Interruption& interruption);

  // These answer from memory.
  std::vector<v1::Channel> RunningHere(const jobs::Identity& client) const;
  // The channels of every client that have waited a few seconds for a node.
  int CountUnplaced() const;

 private:
  StoredChannels(ChannelOptions options, const jobs::Services& services, store::Database& database);

  // Returns the channel that has the name, which another call may have stored.
  absl::StatusOr<store::ChannelRecord> CheckAndStore(const jobs::Identity& client,
                                                     const v1::CreateChannelRequest& request);
  absl::StatusOr<store::ChannelRecord> Find(const jobs::Identity& client, const std::string& name);
  // Returns the channel once it is no longer stopping, or as it is after `patience`.
  absl::StatusOr<store::ChannelRecord> StopAndWait(const jobs::Identity& client,
                                                   const std::string& name, Seconds patience,
                                                   const Interruption& interruption);
  store::ChannelLimits LimitsFor(const jobs::Identity& client, const std::string& owner,
                                 const std::string& home) const;
  v1::Channel Describe(const store::ChannelRecord& record) const;

  const ChannelOptions options_;
  const jobs::Services& services_;
  store::ChannelStore store_;
  std::unique_ptr<ChannelSupervisor> supervisor_;
};

}  // namespace transcoded::channels
