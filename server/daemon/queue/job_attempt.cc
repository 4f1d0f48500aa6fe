#include "server/daemon/queue/job_attempt.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/jobs/file_job.h"
#include "server/daemon/jobs/job_publisher.h"
#include "server/daemon/jobs/remote_publisher.h"
#include "server/daemon/queue/job_folders.h"
#include "server/daemon/queue/job_message.h"
#include "server/daemon/store/job_store.h"

namespace transcoded::queue {
namespace {

namespace stored = transcode::store;

using transcode::store::Checkpoint;

// After this long without a database, the job is left to its lease.
constexpr Seconds kDatabasePatience = 300;

absl::Status LeaseLost() {
  return Error(kCancelled, "the job was cancelled, or this node has lost its lease");
}

// 5 s, 20 s, 80 s, and then 320 s each time.
store::Millis PauseAfter(int failures) { return store::Millis(5000 << 2 * std::min(failures, 3)); }

}  // namespace

// The attempt as its own thread sees it. It stands in for the job's client.
class JobAttempt::Work final : public jobs::Caller, public jobs::CheckpointStore {
 public:
  explicit Work(JobAttempt& attempt)
      : attempt_(attempt),
        context_(attempt.context_),
        record_(attempt.record_),
        lease_(attempt.lease_),
        call_(*this, attempt.waker_, context_.services.limits.client_timeout, record_.owner) {}

  void Run() {
    const JobLogScope scope(record_.id, record_.owner);
    const absl::StatusOr<v1::CreateJobRequest> request = RequestOf(record_);
    if (request.ok()) {
      start_ = request->transcode();
      outputs_ = jobs::OutputsOf(start_);
    }
    const absl::StatusOr<v1::TranscodeResult> result = request.ok() ? Execute() : request.status();
    const absl::Status recorded = RecordOutcome(result);
    if (!recorded.ok()) Log(LogLevel::kInfo, recorded.message());
    if (!request.ok() || !IsJobOver(context_.store, lease_.id)) return;
    context_.folders.Remove(lease_.id, outputs_);
    // Until the job was over, another node might have been about to complete them.
    if (!result.ok()) AbortStagedUploads();
  }

  absl::Status Interruption() const override {
    if (attempt_.lost_) return LeaseLost();
    if (context_.threads.aborted()) return Error(kShuttingDown, "the daemon is stopping");
    return absl::OkStatus();
  }

  std::optional<v1::TranscodeRequest> TryRead() override { return std::nullopt; }
  bool InputEnded() const override { return true; }
  bool CanWrite() const override { return true; }

  void Write(v1::TranscodeResponse response) override {
    const ClaimedJob::Stage stage = response.progress().phase() == v1::Progress::PHASE_RUNNING
                                        ? ClaimedJob::Stage::kPlaced
                                        : ClaimedJob::Stage::kWaiting;
    if (attempt_.stage_.exchange(stage) != stage) attempt_.on_stage_();
    const MutexLock lock(attempt_.mutex_);
    attempt_.progress_ = response.progress().SerializeAsString();
  }

  absl::Status TrySave(const Checkpoint& checkpoint) override {
    return Store(checkpoint).value_or(true) ? absl::OkStatus() : LeaseLost();
  }

  absl::Status Save(const Checkpoint& checkpoint) override {
    if (checkpoint.has_publication()) staged_ = jobs::StagedOutputsOf(checkpoint.publication());
    return RetryUntilStored([&] { return Store(checkpoint); });
  }

 private:
  absl::StatusOr<v1::TranscodeResult> Execute() {
    Checkpoint checkpoint;
    if (!checkpoint.ParseFromString(record_.checkpoint)) checkpoint.Clear();
    if (checkpoint.has_publication()) staged_ = jobs::StagedOutputsOf(checkpoint.publication());
    if (publishing() && staged_.size() != outputs_.size()) {
      staged_.clear();
      return Error(kInternal, "the job's checkpoint is damaged in the job database");
    }
    // A job that has only to rename its files is given more chances: some may be in place.
    const int limit = context_.options.max_attempts * (publishing() ? 2 : 1);
    if (record_.lost_leases >= limit) {
      return Error(kInputKillsWorker,
                   absl::StrCat("the job's node died or hung ", record_.lost_leases,
                                " times while it got no further (--max-job-attempts)"));
    }
    ASSIGN_OR_RETURN(jobs::JobWorkspaces workspaces, context_.folders.Open(lease_, outputs_));
    absl::StatusOr<v1::TranscodeResult> result = Resume(std::move(checkpoint), workspaces);
    // Kept until the next attempt, the parts on a full disk would fail every other job, and perhaps
    // the database. Those of an input that has changed are of no use.
    const bool useless = Is(result.status(), kDiskFull) || Is(result.status(), kInputChanged);
    if (useless && !publishing()) DiscardParts(workspaces);
    return result;
  }

  absl::StatusOr<v1::TranscodeResult> Resume(Checkpoint checkpoint,
                                             jobs::JobWorkspaces& workspaces) {
    if (publishing()) {
      const auto is_there = [&](const jobs::JobOutput& output) {
        return output.destination != jobs::JobOutput::kFolder ||
               workspaces[output.index].Has(staged_[output.index].folder());
      };
      if (!checkpoint.publication().withdrawn() && std::ranges::all_of(outputs_, is_there)) {
        ASSIGN_OR_RETURN(jobs::JobPublisher publisher,
                         jobs::JobPublisher::Open(publish_context(), outputs_));
        RETURN_IF_ERROR(publisher.Commit(workspaces, staged_));
        return checkpoint.publication().result();
      }
      // Someone has removed a workspace, or an attempt died while it was undoing.
      RETURN_IF_ERROR(WithdrawPublication());
      checkpoint.Clear();
    }
    ASSIGN_OR_RETURN(jobs::Job job, jobs::Job::Create(context_.services, call_, start_));
    jobs::Journal journal(std::move(checkpoint), *this);
    return jobs::RunFileJob(job, workspaces, journal);
  }

  // The store hears of it first, so that no later attempt completes what this one undoes, and
  // forgets it last, so that none removes the replaced files before they are back.
  absl::Status WithdrawPublication() {
    Checkpoint withdrawn;
    withdrawn.mutable_publication()->set_withdrawn(true);
    withdrawn.mutable_publication()->mutable_outputs()->Assign(staged_.begin(), staged_.end());
    RETURN_IF_ERROR(Save(withdrawn));
    for (const jobs::JobOutput& output : outputs_) {
      if (output.destination != jobs::JobOutput::kFolder) continue;
      // One folder may be gone, which must not keep the others from being undone.
      const auto publisher = jobs::OpenPublisher(publish_context(), output);
      const auto workspace = context_.folders.Open(lease_.id, output);
      if (publisher.ok() && workspace.ok()) {
        (*publisher)->Abort(**workspace, staged_[output.index]);
      } else {
        Log(LogLevel::kWarning, "cannot take back ", output.label(), ": ",
            (publisher.ok() ? workspace.status() : publisher.status()).message());
      }
    }
    AbortStagedUploads();
    return Save({});
  }

  void AbortStagedUploads() {
    for (size_t i = 0; i < staged_.size(); ++i)
      jobs::AbortUploads(context_.services, outputs_[i].location, staged_[i]);
    staged_.clear();
  }

  void DiscardParts(const jobs::JobWorkspaces& workspaces) const {
    // Another node may have the job by now, and be counting on them.
    if (context_.store.shared() && !Store({}).value_or(false)) return;
    if (const absl::Status status = workspaces.RemoveAll(); !status.ok()) {
      Log(LogLevel::kWarning, "cannot free the job's space: ", status.message());
    }
  }

  absl::Status RecordOutcome(const absl::StatusOr<v1::TranscodeResult>& result) {
    store::JobStore& store = context_.store;
    const absl::Status& failure = result.status();
    if (result.ok()) {
      RETURN_IF_ERROR(Finish(result));
      Log(LogLevel::kInfo, "done: ", result->frames(), " frames on ",
          absl::StrJoin(result->devices(), ", "));
    } else if (context_.threads.aborted()) {
      RETURN_IF_ERROR(RetryUntilStored([&] { return store.HandBack(lease_); }));
      Log(LogLevel::kInfo, "handed back to the queue");
    } else if (IsTransient(failure) && record_.failures + 1 < context_.options.max_attempts) {
      const store::Millis pause = PauseAfter(record_.failures);
      RETURN_IF_ERROR(
          RetryUntilStored([&] { return store.Postpone(lease_, pause, ToOutcome(failure)); }));
      Log(LogLevel::kInfo, "will be tried again in ", pause.count() / 1000,
          " s: ", failure.message());
    } else {
      if (publishing() && outputs_.size() > 1) RETURN_IF_ERROR(WithdrawPublication());
      RETURN_IF_ERROR(Finish(result));
      Log(Is(failure, kInternal) ? LogLevel::kError : LogLevel::kInfo, "ended with ",
          ReasonOf(failure), ": ", failure.message());
    }
    return absl::OkStatus();
  }

  absl::Status Finish(const absl::StatusOr<v1::TranscodeResult>& result) const {
    RETURN_IF_ERROR(RetryUntilStored([&] {
      return result.ok() ? context_.store.Finish(lease_, store::JobState::kSucceeded,
                                                 result->SerializeAsString())
                         : context_.store.Finish(lease_, store::JobState::kFailed,
                                                 ToOutcome(result.status()));
    }));
    if (context_.options.on_end) context_.options.on_end(result);
    return absl::OkStatus();
  }

  static bool IsTransient(const absl::Status& failure) {
    return absl::IsUnavailable(failure) || absl::IsResourceExhausted(failure);
  }

  absl::StatusOr<bool> Store(const Checkpoint& checkpoint) const {
    return context_.store.SaveCheckpoint(lease_, checkpoint.SerializeAsString(),
                                         checkpoint.finished_size(), checkpoint.has_publication());
  }

  // Repeats a change under the lease until the database has answered.
  absl::Status RetryUntilStored(const std::function<absl::StatusOr<bool>()>& change) const {
    const Seconds deadline = SteadyNow() + kDatabasePatience;
    while (true) {
      const absl::StatusOr<bool> held = change();
      if (held.ok()) return *held ? absl::OkStatus() : LeaseLost();
      if (!IsTransient(held.status()) || !Interruption().ok() || SteadyNow() > deadline) {
        return held.status();
      }
      attempt_.waker_->Wait(0.5);
    }
  }

  // Whether the store may name the staged files as the job's outputs.
  bool publishing() const { return !staged_.empty(); }
  jobs::PublishContext publish_context() {
    return {context_.services, call_, start_, /*durable=*/true};
  }

  JobAttempt& attempt_;
  const QueueContext& context_;
  const store::JobRecord& record_;
  const store::JobLease& lease_;
  jobs::Call call_;
  v1::TranscodeStart start_;
  std::vector<jobs::JobOutput> outputs_;
  std::vector<stored::StagedOutput> staged_;  // By output, or empty.
};

JobAttempt::JobAttempt(const QueueContext& context, store::LaneHead lane, store::JobRecord record,
                       std::shared_ptr<system::Waker> waker, std::function<void()> on_stage)
    : context_(context),
      lane_(std::move(lane)),
      record_(std::move(record)),
      lease_{record_.id, record_.attempt},
      waker_(std::move(waker)),
      on_stage_(std::move(on_stage)) {}

void JobAttempt::Run() { Work(*this).Run(); }

ClaimedJob JobAttempt::Describe() const {
  return {record_.id, lane_, stage_, SteadyNow() - claimed_at_};
}

std::string JobAttempt::Progress() const {
  const MutexLock lock(mutex_);
  return progress_;
}

void JobAttempt::LoseLease() {
  lost_ = true;
  waker_->Wake();
}

bool IsJobOver(store::JobStore& store, const std::string& id) {
  const absl::StatusOr<store::JobRecord> record = store.Get(id);
  return record.ok() ? store::HasEnded(record->state) : Is(record.status(), kJobNotFound);
}

}  // namespace transcoded::queue
