#include "server/daemon/rest/upload_caller.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/thread.h"

namespace transcoded::rest {

absl::Status UploadCaller::Run(const std::function<absl::Status()>& job) {
  const auto run_job = [&] {
    const absl::Cleanup tell = [this] {
      const MutexLock lock(mutex_);
      job_ended_ = true;
      job_moved_.notify_one();
    };
    return job();
  };
  ASSIGN_OR_RETURN(std::future<absl::Status> outcome, StartAsync(run_job));
  Upload();
  return outcome.get();
}

void UploadCaller::Upload() {
  MutexLock lock(mutex_);
  // A client that waits for "100 Continue" then sends nothing for a job that is refused.
  job_moved_.wait(lock, [this]() REQUIRES(mutex_) { return body_wanted_ || job_ended_; });
  if (job_ended_) return;
  lock.Unlock();
  absl::Status end = request_.read_body(std::bind_front(&UploadCaller::Offer, this));
  lock.Lock();
  upload_end_ = std::move(end);
  waker_->Wake();
}

absl::Status UploadCaller::Offer(absl::string_view bytes) {
  constexpr size_t kMaxUnreadBytes = 1 << 20;
  MutexLock lock(mutex_);
  job_moved_.wait(
      lock, [this]() REQUIRES(mutex_) { return unread_.size() < kMaxUnreadBytes || job_ended_; });
  if (job_ended_) return Error(kCancelled, "the job has ended");
  if (unread_.empty()) waker_->Wake();
  unread_.append(bytes.data(), bytes.size());
  return absl::OkStatus();
}

absl::Status UploadCaller::Interruption() const {
  if (const MutexLock lock(mutex_); upload_end_ && !upload_end_->ok()) return *upload_end_;
  return request_.interruption();
}

std::optional<v1::TranscodeRequest> UploadCaller::TryRead() {
  v1::TranscodeRequest message;
  if (start_) {
    *message.mutable_start() = *std::exchange(start_, std::nullopt);
    return message;
  }
  const MutexLock lock(mutex_);
  body_wanted_ = true;
  job_moved_.notify_one();
  if (unread_.empty()) return std::nullopt;
  message.set_input(std::exchange(unread_, {}));
  return message;
}

bool UploadCaller::InputEnded() const {
  const MutexLock lock(mutex_);
  return !start_ && unread_.empty() && upload_end_.has_value();
}

void UploadCaller::Write(v1::TranscodeResponse response) {
  if (response.has_result()) result_ = std::move(*response.mutable_result());
}

}  // namespace transcoded::rest
