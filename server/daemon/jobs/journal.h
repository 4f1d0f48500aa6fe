#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/daemon/jobs/job_split.h"
#include "server/daemon/jobs/job_workspaces.h"
#include "transcode/store/checkpoint.pb.h"

namespace transcoded::jobs {

namespace stored = transcode::store;

// FinishedTask's `part`, for the tasks of a split job that are not video parts.
inline constexpr int kAudioPart = -1;
inline constexpr int kUnsplitOutputs = -2;

// The outputs that such a task makes.
std::vector<int> OutputsOfTask(const stored::FinishedTask& task, const JobSplit& plan);

// By output.
std::vector<stored::StagedOutput> StagedOutputsOf(const stored::Publication& publication);

// Keeps a durable job's checkpoint for its next attempt. Both calls fail once the lease is lost.
class CheckpointStore {
 public:
  virtual ~CheckpointStore() = default;

  // Tries once. If the database is away, a later checkpoint will hold this one's work too.
  virtual absl::Status TrySave(const stored::Checkpoint& checkpoint) = 0;

  // Succeeds only when it is stored, and so proves that the lease was held.
  virtual absl::Status Save(const stored::Checkpoint& checkpoint) = 0;
};

// What each step of a file job has achieved. A durable job's journal is stored, and begins with
// what earlier attempts achieved; a call's lives only in memory. Not thread-safe.
class Journal {
 public:
  Journal() = default;
  // `store` must outlive it.
  Journal(stored::Checkpoint earlier, CheckpointStore& store)
      : earlier_(std::move(earlier)), store_(&store) {}

  bool durable() const { return store_ != nullptr; }

  // After the inspection. Forgets what was made from another input or other plans.
  void Begin(const Job& job, const std::string& input_version);

  // Null until there is one.
  const stored::RecordedAnalysis* analysis() const {
    return checkpoint_.has_analysis() ? &checkpoint_.analysis() : nullptr;
  }
  absl::Status RecordAnalysis(const wire::Inspection& analysed);

  // For SplitJob.
  int MinParts(const Job& job) const;
  // Takes over the earlier attempts' tasks if `plan` can be cut as they were, and removes the rest.
  absl::Status Resume(const Job& job, const JobWorkspaces& workspaces,
                      std::optional<JobSplit>& plan);

  const google::protobuf::RepeatedPtrField<stored::FinishedTask>& finished() const {
    return checkpoint_.finished();
  }
  // Its files must have been synced.
  absl::Status RecordTask(stored::FinishedTask task);
  // Takes back a video part, before its files are removed.
  absl::Status ForgetPart(int part);

  const google::protobuf::RepeatedPtrField<stored::RejectedEncode>& rejected() const {
    return checkpoint_.rejected();
  }
  // Takes back every task, before their files are removed and the job is encoded again.
  absl::Status RecordRejection(stored::RejectedEncode encode);

  // Fails unless the job is still this attempt's to publish.
  absl::Status ConfirmLease() { return durable() ? store_->Save(checkpoint_) : absl::OkStatus(); }
  // From then on, every attempt only commits these same files.
  absl::Status RecordPublication(const v1::TranscodeResult& result,
                                 const std::vector<stored::StagedOutput>& staged);

 private:
  absl::Status TrySave() { return durable() ? store_->TrySave(checkpoint_) : absl::OkStatus(); }

  stored::Checkpoint earlier_;
  stored::Checkpoint checkpoint_;
  CheckpointStore* store_ = nullptr;
};

}  // namespace transcoded::jobs
