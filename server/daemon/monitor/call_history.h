#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/mutex.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/caller.h"
#include "server/daemon/jobs/identity.h"

namespace transcoded::monitor {

namespace v1 = transcode::v1;

// A Transcode call, as the status page shows it.
struct CallRecord {
  std::string id;
  std::string owner;
  bool live = false;
  // Paths, names or redacted URLs; empty for bytes that travel over the call.
  std::string input;
  std::string output;
  v1::Progress progress;
  // Set once it has ended.
  std::optional<absl::Status> end;
};

// The Transcode calls that are open or have just ended, and how jobs of every kind have ended.
// Thread-safe.
class CallHistory {
 public:
  // By kind of job, and by "OK" or the error's reason.
  using Outcomes = std::map<std::pair<std::string, std::string>, int64_t>;

  void CountEnd(const std::string& kind, const absl::Status& status);
  Outcomes outcomes() const;

  size_t open_calls() const;

  // At most `most` of those that `viewer` may see: the open ones first, each group newest first.
  std::vector<CallRecord> List(const jobs::Identity& viewer, size_t most) const;

 private:
  friend class RecordingCaller;

  mutable Mutex mutex_;
  std::list<CallRecord> open_ GUARDED_BY(mutex_);
  std::deque<CallRecord> ended_ GUARDED_BY(mutex_);
  Outcomes outcomes_ GUARDED_BY(mutex_);
};

// Passes a call's messages on, and keeps its record. The thread that makes it logs under the
// call's id until it is destroyed. Not thread-safe.
class RecordingCaller final : public jobs::Caller {
 public:
  RecordingCaller(CallHistory& history, jobs::Caller& caller, const jobs::Identity& client);
  ~RecordingCaller() override;

  // Returns `status`.
  absl::Status End(absl::Status status);

  absl::Status Interruption() const override { return caller_.Interruption(); }
  std::optional<v1::TranscodeRequest> TryRead() override;
  bool InputEnded() const override { return caller_.InputEnded(); }
  bool CanWrite() const override { return caller_.CanWrite(); }
  void Write(v1::TranscodeResponse response) override;
  jobs::OnlyFile* only_file() override { return caller_.only_file(); }

 private:
  void Describe(const v1::TranscodeStart& start);

  CallHistory& history_;
  jobs::Caller& caller_;
  const JobLogScope log_scope_;
  std::list<CallRecord>::iterator record_ GUARDED_BY(history_.mutex_);
  bool described_ = false;
  bool dry_run_ = false;
  absl::Status status_;
};

}  // namespace transcoded::monitor
