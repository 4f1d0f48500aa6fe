#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "transcode/v1/job.pb.h"

namespace transcoded {

// Durable jobs, over a Client's connection. Thread-safe, and cheap to copy. Every call blocks until
// it ends, and a failure carries a reason for ReasonOf() and Is().
class JobClient {
 public:
  explicit JobClient(const Client& client) : connection_(client.connection_) {}

  // Sends the request as it is.
  absl::StatusOr<transcode::v1::CreateJobResponse> Create(
      const transcode::v1::CreateJobRequest& request, const CallOptions& options = {}) const;

  // Like Create, with the request's two ends taken from paths or URLs. A job reads and writes by
  // itself, so a path is refused if the daemon does not see there what this program sees.
  absl::StatusOr<transcode::v1::CreateJobResponse> Submit(transcode::v1::CreateJobRequest request,
                                                          const Location& input,
                                                          const Location& output,
                                                          const CallOptions& options = {}) const;

  // The same with several outputs, as for Client::TranscodeMany.
  absl::StatusOr<transcode::v1::CreateJobResponse> SubmitMany(
      transcode::v1::CreateJobRequest request, const Location& input,
      const std::vector<Location>& outputs, const CallOptions& options = {}) const;

  absl::StatusOr<transcode::v1::Job> Get(const std::string& id,
                                         const CallOptions& options = {}) const;

  absl::StatusOr<transcode::v1::ListJobsResponse> List(
      const transcode::v1::ListJobsRequest& request, const CallOptions& options = {}) const;

  // Returns the job once it has ended, however it ended. `on_change` may be null. After the first
  // answer, it waits up to two minutes for a daemon that has gone away.
  absl::StatusOr<transcode::v1::Job> Watch(
      const std::string& id, const std::function<void(const transcode::v1::Job&)>& on_change,
      const CallOptions& options = {}) const;

  absl::StatusOr<transcode::v1::Job> Cancel(const std::string& id,
                                            const CallOptions& options = {}) const;

  absl::StatusOr<transcode::v1::CancelJobsResponse> CancelByLabel(
      const transcode::v1::CancelJobsRequest& request, const CallOptions& options = {}) const;

  // Queues a job that has failed or was cancelled, to run again.
  absl::StatusOr<transcode::v1::Job> Retry(const std::string& id,
                                           const CallOptions& options = {}) const;

  absl::Status Delete(const std::string& id, const CallOptions& options = {}) const;

  // While the queue is paused, no node starts a queued job. Only an admin may change that.
  absl::StatusOr<bool> IsPaused(const CallOptions& options = {}) const;
  absl::Status Pause(const CallOptions& options = {}) const;
  absl::Status Resume(const CallOptions& options = {}) const;

 private:
  std::shared_ptr<const Connection> connection_;
};

// What Client::Transcode would have returned for a job that has ended.
absl::StatusOr<transcode::v1::TranscodeResult> OutcomeOf(const transcode::v1::Job& job);

}  // namespace transcoded
