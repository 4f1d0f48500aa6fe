#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "base/unique_fd.h"
#include "transcode/v1/service.pb.h"

namespace transcoded::jobs {

namespace v1 = transcode::v1;

// A finished output, which stays readable after its workspace is gone.
struct OnlyFile {
  std::string name;
  UniqueFd file;
};

// The client's side of a call, as a job sees it. Only the job's thread uses it, and nothing here
// blocks: the transport wakes the call's Waker whenever an answer may have changed.
class Caller {
 public:
  virtual ~Caller() = default;

  // Not OK once the call is cancelled or past its deadline, or the daemon will wait no longer.
  virtual absl::Status Interruption() const = 0;

  // The next message, if it has arrived. The transport reads at most one ahead.
  virtual std::optional<v1::TranscodeRequest> TryRead() = 0;

  // Whether the client has closed its side and every message has been read.
  virtual bool InputEnded() const = 0;

  virtual bool CanWrite() const = 0;

  // Only when CanWrite().
  virtual void Write(v1::TranscodeResponse response) = 0;

  // Where to leave the output, for a transport that can send just one file, and sends it after the
  // result. Null when outputs are to be written as chunks.
  virtual OnlyFile* only_file() { return nullptr; }
};

}  // namespace transcoded::jobs
