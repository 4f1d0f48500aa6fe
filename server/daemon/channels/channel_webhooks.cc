#include "server/daemon/channels/channel_webhooks.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "server/common/system/log.h"
#include "server/daemon/queue/webhook_sender.h"

namespace transcoded::channels {
namespace {

constexpr int kMaxWebhooksInFlight = 32;
constexpr size_t kMaxBacklog = 32;
constexpr size_t kMaxBytesOfAllBacklogs = 64 << 20;
constexpr Seconds kWebhookLifetime = 24 * 3600;

// It doubles only up to a minute, since newer messages wait behind the one that has failed.
Seconds WebhookPause(int failures, int asked_seconds) {
  const int usual = std::min(1 << std::min(failures - 1, 6), 60);
  return std::clamp(asked_seconds, usual, 3600);
}

}  // namespace

ChannelWebhooks::ChannelWebhooks(const remote::NetworkOptions& network, std::string secret)
    : network_(network), secret_(std::move(secret)), threads_(kMaxWebhooksInFlight) {}

ChannelWebhooks::~ChannelWebhooks() {
  dispatching_.Stop();
  threads_.Abort();
  // Each of them ends by its own deadlines.
  while (!threads_.WaitUntilIdle(1)) {
  }
}

void ChannelWebhooks::Start() {
  if (!secret_.empty()) dispatching_.Start([this] { return Dispatch(); });
}

void ChannelWebhooks::Send(const std::string& channel_id, const std::string& url, std::string id,
                           const transcode::v1::Channel& channel) {
  absl::StatusOr<std::string> body =
      secret_.empty() ? Error(kInvalidSpec, "this node has no --webhook-secret-file")
                      : queue::WebhookBody(channel);
  if (!body.ok()) return Log(LogLevel::kWarning, "no webhook is sent: ", body.status().message());
  const MutexLock lock(mutex_);
  Backlog& backlog = backlogs_
                         .try_emplace(channel_id, Backlog{.name = channel.name(),
                                                          .owner = channel.owner(),
                                                          .url = url,
                                                          .due_at = SteadyNow()})
                         .first->second;
  backlog.bytes += body->size();
  bytes_ += body->size();
  backlog.messages.push_back({std::move(id), *std::move(body), SteadyNow() + kWebhookLifetime});
  if (backlog.messages.size() > kMaxBacklog) DropOldest(backlog);
  while (bytes_ > kMaxBytesOfAllBacklogs) {
    DropOldest(std::ranges::max_element(backlogs_, {}, [](const auto& entry) {
                 return entry.second.bytes;
               })->second);
  }
  dispatching_.Wake();
}

bool ChannelWebhooks::IsIdle() const {
  const MutexLock lock(mutex_);
  return std::ranges::none_of(backlogs_, [now = SteadyNow()](const auto& entry) {
    const Backlog& backlog = entry.second;
    return backlog.in_flight || (!backlog.messages.empty() && backlog.due_at <= now);
  });
}

// Starts the request that has been due for longest, so that dead receivers cannot starve the rest.
Seconds ChannelWebhooks::Dispatch() {
  constexpr Seconds kUntilWoken = 3600;
  const MutexLock lock(mutex_);
  std::erase_if(backlogs_, [](const auto& entry) {
    return !entry.second.in_flight && entry.second.messages.empty();
  });
  Backlog* next = nullptr;
  for (auto& [id, backlog] : backlogs_) {
    if (!backlog.in_flight && (next == nullptr || backlog.due_at < next->due_at)) next = &backlog;
  }
  if (next == nullptr || in_flight_ >= kMaxWebhooksInFlight) return kUntilWoken;
  if (const Seconds wait = next->due_at - SteadyNow(); wait > 0) return wait;
  const Message& oldest = next->messages.front();
  const remote::WebhookMessage message{
      .url = next->url, .id = oldest.id, .body = oldest.body, .secret = secret_};
  next->in_flight = true;
  ++in_flight_;
  const absl::Status launched =
      threads_.LaunchUncounted(nullptr, [this, next, message] { Post(*next, message); });
  if (!launched.ok()) Settle(*next, message.id, {launched});
  return 0;
}

void ChannelWebhooks::Post(Backlog& backlog, const remote::WebhookMessage& message) {
  const remote::WebhookOutcome outcome = remote::PostWebhook(network_, message, [this] {
    return threads_.aborted() ? Error(kShuttingDown, "the daemon stopped") : absl::OkStatus();
  });
  const MutexLock lock(mutex_);
  Settle(backlog, message.id, outcome);
  dispatching_.Wake();
}

void ChannelWebhooks::Settle(Backlog& backlog, const std::string& id,
                             const remote::WebhookOutcome& outcome) {
  const JobLogScope scope("channel-" + backlog.name, backlog.owner);
  backlog.in_flight = false;
  --in_flight_;
  backlog.due_at = SteadyNow();
  if (outcome.status.ok() || outcome.gone) {
    if (outcome.gone) Log(LogLevel::kWarning, "a webhook is abandoned: ", outcome.status.message());
    backlog.failures = 0;
    // A full backlog may have dropped it meanwhile.
    if (!backlog.messages.empty() && backlog.messages.front().id == id) DropOldest(backlog);
    return;
  }
  Log(++backlog.failures == 1 ? LogLevel::kInfo : LogLevel::kDebug,
      "the webhook will be tried again: ", outcome.status.message());
  backlog.due_at += WebhookPause(backlog.failures, outcome.retry_after);
  while (!backlog.messages.empty() && backlog.messages.front().expires_at < SteadyNow()) {
    Log(LogLevel::kWarning, "a webhook is abandoned: ", outcome.status.message());
    DropOldest(backlog);
  }
}

void ChannelWebhooks::DropOldest(Backlog& backlog) {
  backlog.bytes -= backlog.messages.front().body.size();
  bytes_ -= backlog.messages.front().body.size();
  backlog.messages.pop_front();
}

}  // namespace transcoded::channels
