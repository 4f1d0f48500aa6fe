#include "server/daemon/queue/job_attempt.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/jobs/job_output.h"
#include "server/daemon/queue/durable_file_job.h"
#include "server/daemon/queue/job_request.h"
#include "server/daemon/store/job_store.h"

namespace transcoded {
namespace {

using transcode::store::Checkpoint;

// After this long without a database, the job is left to its lease.
constexpr Seconds kDatabasePatience = 300;

absl::Status LeaseLost() {
  return Error(kCancelled, "the job was cancelled, or this node has lost its lease");
}

// 5 s, 20 s, 80 s, and then 320 s each time.
Millis PauseAfter(int failures) { return Millis(5000 << 2 * std::min(failures, 3)); }

}  // namespace

// The attempt as its own thread sees it. It stands in for the job's client.
class JobAttempt::Work final : public Caller, public CheckpointKeeper {
 public:
  explicit Work(JobAttempt& attempt)
      : attempt_(attempt),
        context_(attempt.context_),
        record_(attempt.record_),
        lease_(attempt.lease_) {}

  void Run() {
    const JobLogScope scope(record_.id, record_.owner);
    const absl::StatusOr<v1::CreateJobRequest> request = RequestOf(record_);
    const absl::StatusOr<v1::TranscodeResult> result =
        request.ok() ? Execute(request->transcode()) : request.status();
    const absl::Status settled = RecordOutcome(result);
    if (!settled.ok()) Log(LogLevel::kInfo, settled.message());
    if (!request.ok() || !IsJobOver(context_.store, lease_.id)) return;
    context_.folders.Remove(lease_.id, request->transcode());
    // Until the job was over, another node might have been about to complete them.
    if (result.ok() || uploads_.empty()) return;
    const absl::Status aborted =
        AbortStaged(context_.services, request->transcode().output_url(), uploads_);
    if (!aborted.ok()) Log(LogLevel::kWarning, "left over in S3: ", aborted.message());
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

  absl::Status Offer(const Checkpoint& checkpoint) override {
    const absl::StatusOr<bool> held = Save(checkpoint);
    return held.value_or(true) ? absl::OkStatus() : LeaseLost();
  }

  absl::Status Commit(const Checkpoint& checkpoint) override {
    uploads_ = checkpoint.publication().uploads();
    publishing_ = checkpoint.has_publication();
    return RetryUntilStored([&] { return Save(checkpoint); });
  }

 private:
  absl::StatusOr<v1::TranscodeResult> Execute(const v1::TranscodeStart& start) {
    Checkpoint checkpoint;
    if (!checkpoint.ParseFromString(record_.checkpoint)) checkpoint.Clear();
    uploads_ = checkpoint.publication().uploads();
    publishing_ = checkpoint.has_publication();
    // A job that has only to rename its files is given more chances: some may be in place.
    const int limit = context_.options.max_attempts * (publishing_ ? 2 : 1);
    if (record_.lost_leases >= limit) {
      return Error(kInputKillsWorker,
                   absl::StrCat("the job's node died or hung ", record_.lost_leases,
                                " times while it got no further (--max-job-attempts)"));
    }
    ASSIGN_OR_RETURN(JobFolder folder, context_.folders.Open(lease_, start));
    Call call(*this, attempt_.waker_, context_.services.limits.client_timeout, record_.owner);
    absl::StatusOr<v1::TranscodeResult> result =
        RunDurableJob(context_.services, call, start, folder, std::move(checkpoint), *this);
    // Kept until the next attempt, the parts on a full disk would fail every other job, and perhaps
    // the database. Those of an input that has changed are of no use.
    const bool spoilt = Is(result.status(), kDiskFull) || Is(result.status(), kInputChanged);
    if (spoilt && !publishing_) DiscardParts(folder);
    return result;
  }

  void DiscardParts(const JobFolder& folder) const {
    // Another node may have the job by now, and be counting on them.
    if (context_.store.shared() && !Save({}).value_or(false)) return;
    if (const absl::Status status = folder.RemoveAll(); !status.ok()) {
      Log(LogLevel::kWarning, "cannot free the job's space: ", status.message());
    }
  }

  absl::Status RecordOutcome(const absl::StatusOr<v1::TranscodeResult>& result) {
    JobStore& store = context_.store;
    const absl::Status& failure = result.status();
    if (result.ok()) {
      RETURN_IF_ERROR(Finish(result));
      Log(LogLevel::kInfo, "done: ", result->frames(), " frames on ",
          absl::StrJoin(result->devices(), ", "));
    } else if (context_.threads.aborted()) {
      RETURN_IF_ERROR(RetryUntilStored([&] { return store.HandBack(lease_); }));
      Log(LogLevel::kInfo, "handed back to the queue");
    } else if (IsTransient(failure) && record_.failures + 1 < context_.options.max_attempts) {
      const Millis pause = PauseAfter(record_.failures);
      RETURN_IF_ERROR(
          RetryUntilStored([&] { return store.Postpone(lease_, pause, ToOutcome(failure)); }));
      Log(LogLevel::kInfo, "will be tried again in ", pause.count() / 1000,
          " s: ", failure.message());
    } else {
      RETURN_IF_ERROR(Finish(result));
      Log(Is(failure, kInternal) ? LogLevel::kError : LogLevel::kInfo, "ended with ",
          ReasonOf(failure), ": ", failure.message());
    }
    return absl::OkStatus();
  }

  absl::Status Finish(const absl::StatusOr<v1::TranscodeResult>& result) const {
    RETURN_IF_ERROR(RetryUntilStored([&] {
      return result.ok()
                 ? context_.store.Finish(lease_, JobState::kSucceeded, result->SerializeAsString())
                 : context_.store.Finish(lease_, JobState::kFailed, ToOutcome(result.status()));
    }));
    if (context_.options.on_end) context_.options.on_end(result);
    return absl::OkStatus();
  }

  static bool IsTransient(const absl::Status& failure) {
    return absl::IsUnavailable(failure) || absl::IsResourceExhausted(failure);
  }

  absl::StatusOr<bool> Save(const Checkpoint& checkpoint) const {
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

  JobAttempt& attempt_;
  const QueueContext& context_;
  const JobRecord& record_;
  const JobLease& lease_;
  std::string uploads_;      // Staged in S3.
  bool publishing_ = false;  // The store may name its finished files as the job's output.
};

JobAttempt::JobAttempt(const QueueContext& context, LaneHead lane, JobRecord record,
                       std::shared_ptr<Waker> waker, std::function<void()> on_stage)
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

bool IsJobOver(JobStore& store, const std::string& id) {
  const absl::StatusOr<JobRecord> record = store.Get(id);
  return record.ok() ? HasEnded(record->state) : Is(record.status(), kJobNotFound);
}

}  // namespace transcoded
