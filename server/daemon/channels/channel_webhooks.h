#pragma once

#include <deque>
#include <map>
#include <string>

#include "base/mutex.h"
#include "server/common/remote/webhook.h"
#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/queue/periodic_thread.h"
#include "transcode/v1/channel.pb.h"

namespace transcoded::channels {

// Sends each channel's webhooks in order, one at a time. They wait in memory, and a backlog that is
// full loses its oldest: every body has the whole channel, so the last one is always enough.
// Thread-safe.
class ChannelWebhooks {
 public:
  // `network` must outlive it. With an empty secret it sends nothing.
  ChannelWebhooks(const remote::NetworkOptions& network, std::string secret);

  // Interrupts the requests in flight, and drops what waits.
  ~ChannelWebhooks();

  void Start();

  // Does not block. `channel_id` tells the channel from all others, and `id` the message.
  void Send(const std::string& channel_id, const std::string& url, std::string id,
            const transcode::v1::Channel& channel);

  // Whether nothing is in flight or due.
  bool IsIdle() const;

 private:
  struct Message {
    std::string id;
    std::string body;
    Seconds expires_at = 0;
  };
  struct Backlog {
    std::string name;
    std::string owner;
    std::string url;
    std::deque<Message> messages;
    size_t bytes = 0;
    bool in_flight = false;
    int failures = 0;  // In a row.
    Seconds due_at = 0;
  };

  Seconds Dispatch();
  // The backlog's entry stays for as long as it is in flight.
  void Post(Backlog& backlog, const remote::WebhookMessage& message);
  void Settle(Backlog& backlog, const std::string& id, const remote::WebhookOutcome& outcome)
      REQUIRES(mutex_);
  void DropOldest(Backlog& backlog) REQUIRES(mutex_);

  const remote::NetworkOptions& network_;
  const std::string secret_;
  mutable Mutex mutex_;
  std::map<std::string, Backlog> backlogs_ GUARDED_BY(mutex_);  // By channel id.
  size_t bytes_ GUARDED_BY(mutex_) = 0;
  int in_flight_ GUARDED_BY(mutex_) = 0;
  jobs::CallThreads threads_;
  queue::PeriodicThread dispatching_;
};

}  // namespace transcoded::channels
