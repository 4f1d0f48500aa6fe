#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "server/daemon/channels/channel_runner.h"
#include "server/daemon/channels/options.h"
#include "server/daemon/channels/placement.h"
#include "server/daemon/queue/periodic_thread.h"
#include "server/daemon/store/channel_store.h"

namespace transcoded::channels {

// Keeps this node's runners in step with the store: it claims channels, renews their leases with
// their reports, passes on clients' orders, and hands channels back. Thread-safe.
class ChannelSupervisor {
 public:
  // All the references must outlive it.
  ChannelSupervisor(const jobs::Services& services, const ChannelOptions& options,
                    store::ChannelStore& store, store::ChannelNode node);

  // Abandons what still runs.
  ~ChannelSupervisor();

  void Start();
  // The store has a new order.
  void Wake() { syncing_.Wake(); }

  // Begins to hand every channel back, for good.
  void Suspend();
  bool suspending() const { return suspending_; }
  // Returns false if a channel's thread is still running after `patience`.
  bool WaitUntilSuspended(Seconds patience);

  const store::ChannelNode& node() const { return node_; }
  // Unset unless it runs here under that lease.
  std::optional<v1::Channel> Describe(const store::ChannelLease& lease) const;
  std::vector<v1::Channel> DescribeAll(const std::optional<std::string>& owner) const;
  // As of the database's latest answer.
  int unplaced() const { return unplaced_; }

 private:
  using Runners = std::map<std::string, std::shared_ptr<ChannelRunner>>;  // By name.

  Seconds Step();
  absl::Status Sync();
  absl::Status Heartbeat();
  absl::Status RenewLeases();
  absl::Status ReleaseEnded();
  void PassOnOrders(const std::vector<store::ChannelRecord>& channels) const;
  absl::Status ClaimChannels(std::vector<store::ChannelRecord> channels);
  Seconds LeaseEnd(const std::string& name, Seconds renewed_at) const;
  Runners Snapshot() const;

  const jobs::Services& services_;
  const ChannelOptions& options_;
  store::ChannelStore& store_;
  const store::ChannelNode node_;
  const store::Millis term_;
  ChannelWebhooks webhooks_;
  std::atomic<bool> suspending_ = false;
  std::atomic<bool> left_ = false;  // The cluster has been told that this node is gone.
  std::atomic<int> unplaced_ = 0;

  // Only for the thread of `syncing_`.
  std::vector<store::ChannelNode> peers_;
  std::set<std::string> tied_;                     // Names, of those whose home this is.
  std::map<std::string, Seconds> unplaced_since_;  // By name.
  std::map<std::string, int> stored_restarts_;     // By name.
  bool restarted_ = true;
  bool failing_ = false;
  Seconds trust_silence_from_ = 0;
  Seconds forget_nodes_at_ = 0;

  queue::PeriodicThread syncing_;  // The runners' threads wake it, so it outlives them.
  mutable Mutex mutex_;
  Runners runners_ GUARDED_BY(mutex_);
};

}  // namespace transcoded::channels
