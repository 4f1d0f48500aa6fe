#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/queue/options.h"

namespace transcoded::jobs {
class CallThreads;
}  // namespace transcoded::jobs

namespace transcoded::store {
class JobStore;
}  // namespace transcoded::store

namespace transcoded::queue {

class DatabaseWatch;
class JobQueue;

// Everything that a daemon does for durable jobs.
class DurableJobs {
 public:
  // `services` and `threads` must outlive it.
  static absl::StatusOr<std::unique_ptr<DurableJobs>> Open(QueueOptions options,
                                                           const jobs::Services& services,
                                                           jobs::CallThreads& threads);
  virtual ~DurableJobs() = default;

  // Begins to run jobs. From then on, `threads` must be idle when this is destroyed.
  virtual void Start() = 0;

  virtual JobQueue& queue() = 0;
  virtual DatabaseWatch& database() = 0;

  // Stored channels use these too. The secret is empty when this node sends no webhooks.
  virtual store::JobStore& job_store() = 0;
  virtual const std::string& webhook_secret() const = 0;
};

}  // namespace transcoded::queue
