#pragma once

#include "server/daemon/jobs/services.h"
#include "server/daemon/queue/options.h"

namespace transcoded {

class CallThreads;
class JobFolders;
class JobStore;

// What the parts of the queue work with. Each is thread-safe, and outlives them.
struct QueueContext {
  const Services& services;
  CallThreads& threads;
  const QueueOptions& options;
  JobStore& store;
  const JobFolders& folders;
  const std::string& webhook_secret;  // Empty when this node sends no webhooks.
};

}  // namespace transcoded
