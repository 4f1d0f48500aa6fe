#include "server/daemon/queue/durable_jobs.h"

#include <utility>

#include "base/status_macros.h"
#include "server/daemon/queue/database_watch.h"
#include "server/daemon/queue/job_folders.h"
#include "server/daemon/queue/job_queue.h"
#include "server/daemon/queue/job_runner.h"
#include "server/daemon/queue/webhook_sender.h"
#include "server/daemon/store/job_store.h"

namespace transcoded::queue {
namespace {

class QueueNode final : public DurableJobs {
 public:
  QueueNode(QueueOptions options, const jobs::Services& services, jobs::CallThreads& threads,
            std::unique_ptr<store::JobStore> store, JobFolders folders, std::string webhook_secret)
      : options_(std::move(options)),
        store_(std::move(store)),
        folders_(std::move(folders)),
        webhook_secret_(std::move(webhook_secret)),
        context_{services, threads, options_, *store_, folders_, webhook_secret_} {
    store_->database().SetListener([this](const std::string& id) {
      if (id.empty()) return runner_.OnJobQueued();
      queue_.OnJobEnded(id);
      runner_.OnJobEnded(id);
      webhooks_.OnJobEnded();
    });
  }

  ~QueueNode() override { store_->database().SetListener(nullptr); }

  void Start() override {
    runner_.Start();
    webhooks_.Start();
  }

  JobQueue& queue() override { return queue_; }
  DatabaseWatch& database() override { return database_; }
  store::JobStore& job_store() override { return *store_; }
  const std::string& webhook_secret() const override { return webhook_secret_; }

 private:
  const QueueOptions options_;
  const std::unique_ptr<store::JobStore> store_;
  const JobFolders folders_;
  const std::string webhook_secret_;
  const QueueContext context_;
  DatabaseWatch database_{*store_};
  JobQueue queue_{context_};
  JobRunner runner_{context_};
  WebhookSender webhooks_{context_};
};

absl::StatusOr<std::unique_ptr<store::Database>> OpenDatabase(const QueueOptions& options) {
  if (options.database.empty())
    return store::Database::OpenSqlite(options.state_dir + "/jobs.sqlite");
  if (options.database == "memory") return store::Database::OpenSqlite("");
  return store::Database::OpenPostgres(options.database);
}

absl::StatusOr<std::unique_ptr<store::JobStore>> OpenStore(const QueueOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<store::Database> database, OpenDatabase(options));
  ASSIGN_OR_RETURN(std::unique_ptr<store::JobStore> store,
                   store::JobStore::Open(std::move(database)));
  // The state folder's lock proves that whoever held a lease is dead.
  for (int requeued = 1; !store->shared() && requeued > 0;) {
    ASSIGN_OR_RETURN(requeued, store->RequeueLapsed(/*horizon=*/std::chrono::years(100)));
  }
  return store;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DurableJobs>> DurableJobs::Open(QueueOptions options,
                                                               const jobs::Services& services,
                                                               jobs::CallThreads& threads) {
  ASSIGN_OR_RETURN(std::string webhook_secret, LoadWebhookSecret(options));
  ASSIGN_OR_RETURN(std::unique_ptr<store::JobStore> store, OpenStore(options));
  ASSIGN_OR_RETURN(JobFolders folders, JobFolders::Create(services, options.state_dir));
  return std::make_unique<QueueNode>(std::move(options), services, threads, std::move(store),
                                     std::move(folders), std::move(webhook_secret));
}

}  // namespace transcoded::queue
