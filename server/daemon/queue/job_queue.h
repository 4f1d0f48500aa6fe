#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/common/system/waker.h"
#include "server/daemon/jobs/identity.h"
#include "server/daemon/jobs/request.h"
#include "server/daemon/queue/queue_context.h"
#include "server/daemon/store/job_record.h"
#include "transcode/v1/job.pb.h"

namespace transcoded::queue {

namespace v1 = transcode::v1;

// The client's side of a WatchJob call. Nothing here blocks: the transport wakes the call's Waker
// whenever an answer may have changed.
class JobWatcher {
 public:
  virtual ~JobWatcher() = default;

  virtual bool IsCancelled() const = 0;
  virtual bool CanWrite() const = 0;
  // Only when CanWrite().
  virtual void Write(v1::Job job) = 0;
};

// What clients can do with durable jobs. To a client, another's job does not exist. Every call
// waits for the database. Thread-safe.
class JobQueue {
 public:
  explicit JobQueue(const QueueContext& context) : context_(context) {}

  absl::StatusOr<v1::CreateJobResponse> Create(const jobs::Identity& client,
                                               const v1::CreateJobRequest& request);
  absl::StatusOr<v1::Job> Get(const jobs::Identity& client, const std::string& id);
  absl::StatusOr<v1::ListJobsResponse> List(const jobs::Identity& client,
                                            const v1::ListJobsRequest& request);
  absl::StatusOr<v1::Job> Cancel(const jobs::Identity& client, const std::string& id);
  // What it has cancelled stays so if it then fails, or `interruption` does.
  absl::StatusOr<v1::CancelJobsResponse> CancelByLabel(
      const jobs::Identity& client, const v1::CancelJobsRequest& request,
      const std::function<absl::Status()>& interruption);
  absl::StatusOr<v1::Job> Retry(const jobs::Identity& client, const std::string& id);
  absl::Status Delete(const jobs::Identity& client, const std::string& id);

  // Returns once the watcher has been given the job's end.
  absl::Status Watch(const jobs::Identity& client, const std::string& id, JobWatcher& watcher,
                     const system::Waker& waker);

  // Of every client and node.
  absl::StatusOr<store::JobCounts> Count();

  absl::StatusOr<bool> IsPaused();
  // Returns `paused`. The caller has checked the admin's role.
  absl::StatusOr<bool> SetPaused(const jobs::Identity& admin, bool paused);

  // Wakes the job's watchers.
  void OnJobEnded(const std::string& id);

 private:
  absl::StatusOr<store::JobRecord> Find(const jobs::Identity& client, const std::string& id);
  // Returns how many of the jobs it cancelled.
  absl::StatusOr<int> CancelEach(const jobs::Identity& client,
                                 const std::vector<store::JobRecord>& records);
  absl::Status CheckHere(const v1::CreateJobRequest& request,
                         const std::vector<jobs::JobOutput>& outputs) const;
  absl::Status CheckDevice(const std::string& name) const;
  absl::Status CheckPaths(const v1::CreateJobRequest& request,
                          const std::vector<jobs::JobOutput>& outputs) const;
  absl::Status Follow(const jobs::Identity& client, const std::string& id, JobWatcher& watcher,
                      const system::Waker& waker);

  const QueueContext& context_;
  Mutex mutex_;
  std::multimap<std::string, const system::Waker*> watchers_ GUARDED_BY(mutex_);  // By job.
};

}  // namespace transcoded::queue
