#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/unique_fd.h"

namespace transcoded {

// Waits on descriptors until a deadline, and can be interrupted. Thread-safe.
class Waiter {
 public:
  static absl::StatusOr<Waiter> Create(absl::Time deadline);

  // Waits until `fd` has one of poll's `events`, or an error.
  absl::Status WaitFor(int fd, int16_t events) const { return Wait(fd, events, deadline_); }

  absl::Status Sleep(absl::Duration time) const { return Wait(-1, 0, absl::Now() + time); }

  // Makes every wait fail as cancelled, now and from now on.
  void Interrupt() const;

 private:
  Waiter(UniqueFd interrupted, absl::Time deadline)
      : interrupted_(std::move(interrupted)), deadline_(deadline) {}

  absl::Status Wait(int fd, int16_t events, absl::Time until) const;

  UniqueFd interrupted_;
  absl::Time deadline_;
};

}  // namespace transcoded
