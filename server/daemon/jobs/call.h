#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/common/system/waker.h"
#include "server/daemon/jobs/caller.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::jobs {

// Talks to a caller, and gives up on one that keeps the job waiting too long. Not thread-safe.
class Call {
 public:
  Call(Caller& caller, std::shared_ptr<system::Waker> waker, Seconds client_timeout,
       std::string client)
      : caller_(caller),
        waker_(std::move(waker)),
        timeout_(client_timeout),
        client_(std::move(client)) {}

  // Unset at the end of the input.
  absl::StatusOr<std::optional<v1::TranscodeRequest>> Read();
  absl::Status Write(v1::TranscodeResponse response);

  // These do not wait, but coming away empty-handed starts the clock on the client.
  std::optional<v1::TranscodeRequest> TryRead();
  bool ReadyToWrite();

  // For a message that the client need not send.
  std::optional<v1::TranscodeRequest> TryReadUnasked() { return caller_.TryRead(); }

  // Dropped when the client is behind, or heard only a moment ago.
  void OfferProgress(const v1::Progress& progress);

  // Sleeps until something may have changed. Fails when the job should stop.
  absl::Status Wait(std::vector<pollfd> others = {}, Seconds at_most = 1);

  absl::Status Interruption() const { return caller_.Interruption(); }
  bool InputEnded() const { return caller_.InputEnded(); }
  OnlyFile* only_file() const { return caller_.only_file(); }
  const std::shared_ptr<system::Waker>& waker() const { return waker_; }
  // Its name; empty without authentication.
  const std::string& client() const { return client_; }

 private:
  Caller& caller_;
  std::shared_ptr<system::Waker> waker_;
  Seconds timeout_;
  std::string client_;
  std::optional<Seconds> awaiting_input_since_;
  std::optional<Seconds> awaiting_reader_since_;
  bool input_wanted_ = false;  // Since the last Wait.
  Seconds next_progress_ = 0;
};

// The bytes of a message that follows the first.
absl::StatusOr<std::string> TakeInput(v1::TranscodeRequest request);

}  // namespace transcoded::jobs
