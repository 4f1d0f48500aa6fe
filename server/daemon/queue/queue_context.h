#pragma once

#include "server/daemon/jobs/services.h"
#include "server/daemon/queue/options.h"

namespace transcoded::jobs {
class CallThreads;
}  // namespace transcoded::jobs

namespace transcoded::store {
class JobStore;
}  // namespace transcoded::store

namespace transcoded::queue {

class JobFolders;

// What the parts of the queue work with. Each is thread-safe, and outlives them.
struct QueueContext {
  const jobs::Services& services;
  jobs::CallThreads& threads;
  const QueueOptions& options;
  store::JobStore& store;
  const JobFolders& folders;
  const std::string& webhook_secret;  // Empty when this node sends no webhooks.
};

}  // namespace transcoded::queue
