#include "server/daemon/channels/channel_supervisor.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <thread>
#include <utility>

#include "base/status_macros.h"
#include "server/common/system/log.h"

namespace transcoded::channels {
namespace {

using Order = jobs::ChannelOwner::Order;

constexpr Seconds kSyncInterval = 1;
// By this age, a node with fewer channels would have taken it.
constexpr Seconds kPassedOver = 2.5;
// The rest of a lease is for the channel to fall silent before another node takes it.
constexpr double kUsableLease = 0.9;

bool AwaitCondition(Seconds patience, const std::function<bool()>& condition) {
  for (const Seconds deadline = SteadyNow() + patience; !condition();) {
    if (SteadyNow() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace

ChannelSupervisor::ChannelSupervisor(const jobs::Services& services, const ChannelOptions& options,
                                     store::ChannelStore& store, store::ChannelNode node)
    : services_(services),
      options_(options),
      store_(store),
      node_(std::move(node)),
      term_(static_cast<int64_t>(options.lease * 1000)),
      webhooks_(services.remote.network, options.webhook_secret) {}

ChannelSupervisor::~ChannelSupervisor() { syncing_.Stop(); }

void ChannelSupervisor::Start() {
  // The database may have only just come back, and the others have yet to notice.
  constexpr Seconds kTimeToReconnect = 5;
  trust_silence_from_ = SteadyNow() + std::min(kTimeToReconnect, options_.lease);
  webhooks_.Start();
  syncing_.Start([this] { return Step(); });
}

void ChannelSupervisor::Suspend() {
  suspending_ = true;
  for (const auto& [name, runner] : Snapshot()) runner->Command(Order::kSuspend);
  Wake();
}

bool ChannelSupervisor::WaitUntilSuspended(Seconds patience) {
  // For the database and the webhooks' receivers, neither of which may hold the daemon up.
  constexpr Seconds kCourtesy = 2;
  const auto all_ended = [this] {
    return std::ranges::all_of(Snapshot(), [](const auto& entry) { return entry.second->ended(); });
  };
  if (!AwaitCondition(patience, all_ended)) return false;
  AwaitCondition(kCourtesy, [this] {
    return Snapshot().empty() && (left_ || !store_.shared()) && webhooks_.IsIdle();
  });
  return true;
}

std::optional<v1::Channel> ChannelSupervisor::Describe(const store::ChannelLease& lease) const {
  const MutexLock lock(mutex_);
  const auto found = runners_.find(lease.name);
  if (found == runners_.end() || found->second->lease() != lease ||
      found->second->order() == Order::kAbandon) {
    return std::nullopt;
  }
  return found->second->Describe();
}

std::vector<v1::Channel> ChannelSupervisor::DescribeAll(
    const std::optional<std::string>& owner) const {
  std::vector<v1::Channel> channels;
  for (const auto& [name, runner] : Snapshot()) {
    if (runner->ended() || (owner && runner->owner() != *owner)) continue;
    channels.push_back(runner->Describe());
  }
  return channels;
}

Seconds ChannelSupervisor::Step() {
  const absl::Status status = Sync();
  // No node could renew meanwhile, so each is given a whole term to come back.
  if (!status.ok()) trust_silence_from_ = SteadyNow() + options_.lease;
  if (!std::exchange(failing_, !status.ok()) && !status.ok()) {
    Log(LogLevel::kWarning, "cannot keep up with the stored channels: ", status.message());
  }
  return std::min(kSyncInterval, options_.lease / 4);
}

absl::Status ChannelSupervisor::Sync() {
  // A full disk fails the writes, and must not keep an order from being read.
  absl::Status status = ReleaseEnded();
  if (store_.shared() && status.ok()) status = Heartbeat();
  if (store_.shared()) RETURN_IF_ERROR(status);
  status.Update(RenewLeases());
  ASSIGN_OR_RETURN(std::vector<store::ChannelRecord> channels, store_.ListActive());
  PassOnOrders(channels);
  if (!suspending_) status.Update(ClaimChannels(std::move(channels)));
  return status;
}

absl::Status ChannelSupervisor::Heartbeat() {
  constexpr Seconds kForgetInterval = 3600;
  store::ChannelNode node = node_;
  if (suspending_) node.capacity = 0;
  const bool leaves = suspending_ && Snapshot().empty();
  ASSIGN_OR_RETURN(peers_, store_.Heartbeat(node, leaves ? store::Millis() : term_));
  std::erase_if(peers_, [this](const store::ChannelNode& peer) { return peer.id == node_.id; });
  left_ = leaves;
  if (suspending_ || SteadyNow() < trust_silence_from_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int adopted, store_.Adopt(node_));
  if (adopted > 0) {
    Log(LogLevel::kWarning, "the state folder is new, and takes over ", adopted,
        " channels that were tied to the last one in its place");
  }
  if (SteadyNow() < forget_nodes_at_) return absl::OkStatus();
  forget_nodes_at_ = SteadyNow() + kForgetInterval;
  return store_.ForgetNodes(std::chrono::days(1));
}

absl::Status ChannelSupervisor::RenewLeases() {
  std::vector<std::shared_ptr<ChannelRunner>> runners;
  std::vector<store::ChannelReport> reports;
  for (const auto& [name, runner] : Snapshot()) {
    if (runner->order() == Order::kAbandon) continue;
    store::ChannelReport report = runner->ToReport();
    // With no other node to read it, only what outlasts the process is worth a write to the disk.
    if (!store_.shared() && report.restarts == stored_restarts_[name]) continue;
    runners.push_back(runner);
    reports.push_back(std::move(report));
  }
  if (reports.empty()) return absl::OkStatus();
  const Seconds asked_at = SteadyNow();
  ASSIGN_OR_RETURN(const std::vector<bool> held, store_.Renew(reports, term_));
  for (size_t i = 0; i < runners.size(); ++i) {
    const std::string& name = reports[i].lease.name;
    stored_restarts_[name] = reports[i].restarts;
    if (held[i]) {
      runners[i]->SetLeaseEnd(LeaseEnd(name, asked_at));
    } else {
      runners[i]->Command(Order::kAbandon);
    }
  }
  return absl::OkStatus();
}

absl::Status ChannelSupervisor::ReleaseEnded() {
  for (const auto& [name, runner] : Snapshot()) {
    if (!runner->ended()) continue;
    // An abandoned lease that no other node has taken is claimed again here, as a restart.
    if (const Order order = runner->order(); order != Order::kAbandon) {
      ASSIGN_OR_RETURN(const bool stopped,
                       store_.Release(runner->ToReport(), order == Order::kStop));
      if (stopped || suspending_)
        runner->Conclude(stopped ? v1::Channel::STOPPED : v1::Channel::STARTING);
    }
    stored_restarts_.erase(name);
    const MutexLock lock(mutex_);
    runners_.erase(name);
  }
  return absl::OkStatus();
}

void ChannelSupervisor::PassOnOrders(const std::vector<store::ChannelRecord>& channels) const {
  for (const auto& [name, runner] : Snapshot()) {
    const auto channel = std::ranges::find(channels, runner->lease(), store::LeaseOf);
    if (channel == channels.end()) {
      runner->Command(Order::kAbandon);
    } else if (channel->goal == store::ChannelGoal::kStop) {
      runner->Command(Order::kStop);
    }
  }
}

absl::Status ChannelSupervisor::ClaimChannels(std::vector<store::ChannelRecord> channels) {
  const Seconds now = SteadyNow();
  ClusterView view{.self = node_,
                   .max_channels = services_.limits.max_channels,
                   .peers = peers_,
                   .channels = std::move(channels),
                   .restarted = restarted_,
                   .trusts_silence = now >= trust_silence_from_};
  for (const auto& [name, runner] : Snapshot()) view.running.insert(name);
  std::map<std::string, Seconds> unplaced;
  tied_.clear();
  for (const store::ChannelRecord& channel : view.channels) {
    if (channel.home == node_.id) tied_.insert(channel.name);
    if (!IsUnplaced(view, channel)) continue;
    const auto known = unplaced_since_.find(channel.name);
    const Seconds since = known == unplaced_since_.end() ? now : known->second;
    unplaced[channel.name] = since;
    if (now - since >= kPassedOver) view.passed_over.insert(channel.name);
  }
  unplaced_since_ = std::move(unplaced);
  unplaced_ = static_cast<int>(view.passed_over.size());

  std::vector<store::ChannelRecord> claimed = ChooseChannels(view);
  if (!claimed.empty()) {
    ASSIGN_OR_RETURN(claimed, store_.Claim(claimed, node_, term_));
  }
  restarted_ = false;
  for (const store::ChannelRecord& channel : claimed) {
    // After a failure, the rest are claimed again.
    ASSIGN_OR_RETURN(const std::shared_ptr<ChannelRunner> runner,
                     ChannelRunner::Start(services_, webhooks_, channel,
                                          LeaseEnd(channel.name, now), [this] { Wake(); }));
    stored_restarts_[channel.name] = channel.restarts;
    const MutexLock lock(mutex_);
    runners_[channel.name] = runner;
    if (suspending_) runner->Command(Order::kSuspend);
  }
  return absl::OkStatus();
}

// A node cannot tell an outage of the database from being cut off. So it gives up a channel that
// another node could take by then, and keeps the others on air.
Seconds ChannelSupervisor::LeaseEnd(const std::string& name, Seconds renewed_at) const {
  const bool has_rival =
      std::ranges::any_of(peers_, [](const auto& peer) { return peer.capacity > 0; });
  if (!has_rival || tied_.contains(name)) return std::numeric_limits<Seconds>::infinity();
  return renewed_at + kUsableLease * options_.lease;
}

ChannelSupervisor::Runners ChannelSupervisor::Snapshot() const {
  const MutexLock lock(mutex_);
  return runners_;
}

}  // namespace transcoded::channels
