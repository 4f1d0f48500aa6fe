#include "server/daemon/monitor/call_history.h"

#include <random>

#include "base/errors.h"
#include "base/url.h"
#include "server/daemon/jobs/request.h"

namespace transcoded::monitor {
namespace {

constexpr size_t kMostEndedCalls = 100;
constexpr size_t kLongestName = 1024;

// Random, so that ids stay apart in logs that are gathered from many daemons and restarts.
std::string NewCallId() {
  std::random_device random;
  const uint64_t bits = uint64_t{random()} << 16 ^ random();
  return absl::StrCat("run-", absl::Hex(bits, absl::kZeroPad12));
}

CallHistory::Outcomes::key_type OutcomeKey(const std::string& kind, const absl::Status& status) {
  return {kind, status.ok() ? "OK" : ReasonOf(status)};
}

}  // namespace

void CallHistory::CountEnd(const std::string& kind, const absl::Status& status) {
  const MutexLock lock(mutex_);
  ++outcomes_[OutcomeKey(kind, status)];
}

CallHistory::Outcomes CallHistory::outcomes() const {
  const MutexLock lock(mutex_);
  return outcomes_;
}

size_t CallHistory::open_calls() const {
  const MutexLock lock(mutex_);
  return open_.size();
}

std::vector<CallRecord> CallHistory::List(const jobs::Identity& viewer, size_t most) const {
  std::vector<CallRecord> calls;
  const auto add = [&](const CallRecord& call) {
    if (calls.size() < most && (viewer.admin || call.owner == viewer.name)) calls.push_back(call);
  };
  const MutexLock lock(mutex_);
  for (const CallRecord& call : open_) add(call);
  for (const CallRecord& call : ended_) add(call);
  return calls;
}

RecordingCaller::RecordingCaller(CallHistory& history, jobs::Caller& caller,
                                 const jobs::Identity& client)
    : history_(history), caller_(caller), log_scope_(NewCallId(), client.name) {
  const MutexLock lock(history_.mutex_);
  history_.open_.push_front({.id = log_scope_.job(), .owner = client.name});
  record_ = history_.open_.begin();
}

RecordingCaller::~RecordingCaller() {
  const MutexLock lock(history_.mutex_);
  if (!dry_run_) ++history_.outcomes_[OutcomeKey(record_->live ? "live" : "run", status_)];
  record_->end = status_;
  if (described_ && !dry_run_) history_.ended_.push_front(std::move(*record_));
  if (history_.ended_.size() > kMostEndedCalls) history_.ended_.pop_back();
  history_.open_.erase(record_);
}

absl::Status RecordingCaller::End(absl::Status status) { return status_ = std::move(status); }

std::optional<v1::TranscodeRequest> RecordingCaller::TryRead() {
  std::optional<v1::TranscodeRequest> request = caller_.TryRead();
  if (request && request->has_start() && !std::exchange(described_, true)) {
    Describe(request->start());
  }
  return request;
}

void RecordingCaller::Describe(const v1::TranscodeStart& start) {
  dry_run_ = start.validate_only();
  // A malformed URL may hold a secret too, and cannot be redacted.
  const auto shown = [&](const std::string& url) {
    return SchemeOf(url).empty() ? "" : start.spec().live() ? RedactLiveUrl(url) : RedactUrl(url);
  };
  const MutexLock lock(history_.mutex_);
  record_->live = start.spec().live();
  record_->input = (start.input_path() + shown(start.input_url())).substr(0, kLongestName);
  record_->output = jobs::DescribeOutputs(start).substr(0, kLongestName);
}

void RecordingCaller::Write(v1::TranscodeResponse response) {
  if (response.has_progress()) {
    const MutexLock lock(history_.mutex_);
    record_->progress = response.progress();
  } else if (response.has_result()) {
    const MutexLock lock(history_.mutex_);
    record_->progress.set_frames(response.result().frames());
    *record_->progress.mutable_elapsed() = response.result().elapsed();
  }
  caller_.Write(std::move(response));
}

}  // namespace transcoded::monitor
