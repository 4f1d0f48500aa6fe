#include "server/daemon/jobs/call.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::jobs {
namespace {

constexpr Seconds kProgressInterval = 0.2;

// Work is driven by events; the tick is only for deadlines and progress.
constexpr Seconds kTick = 0.25;

}  // namespace

absl::StatusOr<std::optional<v1::TranscodeRequest>> Call::Read() {
  RETURN_IF_ERROR(Interruption());
  while (true) {
    if (auto request = TryRead()) return request;
    if (InputEnded()) {
      // A cancelled call's input ends too, and must not pass for a whole one.
      RETURN_IF_ERROR(Interruption());
      return std::nullopt;
    }
    RETURN_IF_ERROR(Wait());
  }
}

absl::Status Call::Write(v1::TranscodeResponse response) {
  RETURN_IF_ERROR(Interruption());
  while (!ReadyToWrite()) RETURN_IF_ERROR(Wait());
  caller_.Write(std::move(response));
  return absl::OkStatus();
}

std::optional<v1::TranscodeRequest> Call::TryRead() {
  std::optional<v1::TranscodeRequest> request = caller_.TryRead();
  input_wanted_ = !request && !InputEnded();
  if (!input_wanted_) {
    awaiting_input_since_.reset();
  } else if (!awaiting_input_since_) {
    awaiting_input_since_ = SteadyNow();
  }
  return request;
}

bool Call::ReadyToWrite() {
  if (caller_.CanWrite()) {
    awaiting_reader_since_.reset();
    return true;
  }
  if (!awaiting_reader_since_) awaiting_reader_since_ = SteadyNow();
  return false;
}

void Call::OfferProgress(const v1::Progress& progress) {
  if (SteadyNow() < next_progress_ || !caller_.CanWrite()) return;
  next_progress_ = SteadyNow() + kProgressInterval;
  v1::TranscodeResponse response;
  *response.mutable_progress() = progress;
  caller_.Write(std::move(response));
}

absl::Status Call::Wait(std::vector<pollfd> others, Seconds at_most) {
  if (!std::exchange(input_wanted_, false)) awaiting_input_since_.reset();
  for (const auto& [since, verb] :
       {std::pair(awaiting_reader_since_, "read"), std::pair(awaiting_input_since_, "sent")}) {
    if (since && SteadyNow() - *since > timeout_) {
      return Error(kClientStalled, absl::StrCat("the client ", verb, " nothing for ", timeout_,
                                                " s (--client-timeout)"));
    }
  }
  waker_->Wait(std::min(kTick, at_most), std::move(others));
  return Interruption();
}

absl::StatusOr<std::string> TakeInput(v1::TranscodeRequest request) {
  if (request.part_case() != v1::TranscodeRequest::kInput) {
    return Error(kInvalidSpec, "only the input's bytes may follow the first message");
  }
  return std::move(*request.mutable_input());
}

}  // namespace transcoded::jobs
