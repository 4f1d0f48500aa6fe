#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/daemon/channels/channel_message.h"
#include "server/daemon/channels/channel_webhooks.h"
#include "server/daemon/jobs/channel_run.h"

namespace transcoded::channels {

// A channel that this node has claimed. Its thread runs the channel again after every failure,
// until it is given another order. It never uses the database. Thread-safe.
class ChannelRunner final : public jobs::ChannelOwner {
 public:
  // `services` and `webhooks` must outlive it. `on_end` is called on its thread once it has ended.
  static absl::StatusOr<std::shared_ptr<ChannelRunner>> Start(const jobs::Services& services,
                                                              ChannelWebhooks& webhooks,
                                                              const store::ChannelRecord& record,
                                                              Seconds lease_end,
                                                              std::function<void()> on_end);

  ChannelRunner(const jobs::Services& services, ChannelWebhooks& webhooks,
                const store::ChannelRecord& record, Seconds lease_end,
                std::shared_ptr<system::Waker> waker);

  // Abandons the channel, and waits for the thread.
  ~ChannelRunner() override;

  Order order() const override;
  Seconds lease_end() const override;
  void Report(const v1::ChannelStatus& status) override;

  // The first order stands, except against kAbandon.
  void Command(Order order);
  // From this time on the steady clock, the order is kAbandon.
  void SetLeaseEnd(Seconds end);

  // Whether the thread has nothing more to do.
  bool ended() const { return ended_; }
  // Once it has ended, and the store has been told: gives the channel's last state on this node.
  void Conclude(v1::Channel::State state);

  const store::ChannelLease& lease() const { return lease_; }
  const std::string& owner() const { return owner_; }
  v1::Channel Describe() const;
  store::ChannelReport ToReport() const;

 private:
  void Run();
  absl::Status RunOnce();
  void KeepRunning();
  void Close();
  void RecordFailure(const absl::Status& failure);
  // Each returns whether there was a change, which it logs.
  bool Enter(v1::Channel::State state) REQUIRES(mutex_);
  bool CompareOutputs(const v1::ChannelStatus& status) const REQUIRES(mutex_);
  void LogSourceErrors(const v1::ChannelStatus& status) REQUIRES(mutex_);
  void Notify() REQUIRES(mutex_);
  Order CurrentOrder() const REQUIRES(mutex_);

  const jobs::Services& services_;
  ChannelWebhooks& webhooks_;
  const store::ChannelLease lease_;
  const std::string owner_;
  const absl::StatusOr<v1::ChannelSpec> spec_;
  const std::shared_ptr<system::Waker> waker_;
  mutable Mutex mutex_;
  mutable Order order_ GUARDED_BY(mutex_);
  Seconds lease_end_ GUARDED_BY(mutex_);
  v1::Channel channel_ GUARDED_BY(mutex_);
  int64_t notifications_ GUARDED_BY(mutex_) = 0;
  // By source: its last error in the log, and when that was written.
  std::vector<std::pair<std::string, Seconds>> logged_sources_ GUARDED_BY(mutex_);
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace transcoded::channels
