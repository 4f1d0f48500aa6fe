#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/mutex.h"
#include "server/common/system/waker.h"
#include "server/daemon/http/message.h"
#include "server/daemon/jobs/caller.h"

namespace transcoded::rest {

namespace v1 = transcode::v1;

// Presents an HTTP request to a job as a Transcode or Probe call: `start`, if there is one, and
// then the body. The connection's thread reads the body while the job runs on another.
class UploadCaller final : public jobs::Caller {
 public:
  // `request` must outlive it.
  UploadCaller(const http::Request& request, std::optional<v1::TranscodeStart> start,
               std::shared_ptr<system::Waker> waker)
      : request_(request), waker_(std::move(waker)), start_(std::move(start)) {}

  // Runs `job`, which uses this caller, to its end. Call it once, on the connection's thread.
  absl::Status Run(const std::function<absl::Status()>& job);

  // What the job has given. Use them after Run.
  const v1::TranscodeResult& result() const { return result_; }
  jobs::OnlyFile& output() { return output_; }

  absl::Status Interruption() const override;
  std::optional<v1::TranscodeRequest> TryRead() override;
  bool InputEnded() const override;
  bool CanWrite() const override { return true; }
  void Write(v1::TranscodeResponse response) override;
  jobs::OnlyFile* only_file() override { return &output_; }

 private:
  void Upload();
  absl::Status Offer(absl::string_view bytes);

  const http::Request& request_;
  const std::shared_ptr<system::Waker> waker_;

  // The job's thread alone uses these while it runs.
  std::optional<v1::TranscodeStart> start_;
  v1::TranscodeResult result_;
  jobs::OnlyFile output_;

  mutable Mutex mutex_;
  // A wait for it lasts no longer than the job, which has its own deadlines.
  std::condition_variable job_moved_;
  std::string unread_ GUARDED_BY(mutex_);
  bool body_wanted_ GUARDED_BY(mutex_) = false;
  bool job_ended_ GUARDED_BY(mutex_) = false;
  std::optional<absl::Status> upload_end_ GUARDED_BY(mutex_);
};

}  // namespace transcoded::rest
