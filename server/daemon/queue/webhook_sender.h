#pragma once

#include <google/protobuf/message.h>

#include <string>

#include "absl/status/statusor.h"
#include "server/common/remote/webhook.h"
#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/queue/periodic_thread.h"
#include "server/daemon/queue/queue_context.h"
#include "server/daemon/store/job_record.h"

namespace transcoded::queue {

// The contents of --webhook-secret-file. Without that flag a single machine keeps a secret of its
// own making in the state folder, and a node of a cluster has none.
absl::StatusOr<std::string> LoadWebhookSecret(const QueueOptions& options);

// A job or a channel as JSON, with the proto's own field names.
absl::StatusOr<std::string> WebhookBody(const google::protobuf::Message& subject);

// Sends the webhooks that are due, whichever node ran their jobs. The schedule is in the store, so
// each is sent at least once. Thread-safe.
class WebhookSender {
 public:
  explicit WebhookSender(const QueueContext& context);

  // Interrupts the requests in flight, which are then due again.
  ~WebhookSender();

  void Start();
  void OnJobEnded() { claiming_.Wake(); }

 private:
  Seconds ClaimWebhook();
  absl::StatusOr<remote::WebhookMessage> MessageAbout(const store::JobRecord& job) const;
  remote::WebhookOutcome Post(const store::JobRecord& job) const;
  void RecordOutcome(const store::JobRecord& job, const remote::WebhookOutcome& outcome) const;

  const QueueContext& context_;
  jobs::CallThreads threads_;
  std::atomic<int> in_flight_ = 0;
  PeriodicThread claiming_;
};

}  // namespace transcoded::queue
