#include "client/waiter.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "client/failures.h"

namespace transcoded {

absl::StatusOr<Waiter> Waiter::Create(absl::Time deadline) {
  UniqueFd interrupted(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!interrupted.valid()) return ErrnoFailure(kInternal, "cannot create", "an eventfd");
  return Waiter(std::move(interrupted), deadline);
}

// The write fails only when the counter is full, and then waits are interrupted already.
void Waiter::Interrupt() const { eventfd_write(interrupted_.get(), 1); }

absl::Status Waiter::Wait(int fd, int16_t events, absl::Time until) const {
  std::array<pollfd, 2> fds{{{interrupted_.get(), POLLIN}, {fd, events}}};
  while (true) {
    const absl::Time now = absl::Now();
    if (now >= deadline_) return TimedOut();
    if (now >= until) return absl::OkStatus();
    const timespec limit =
        absl::ToTimespec(std::min({until, deadline_, now + absl::Hours(1)}) - now);
    const int ready = ppoll(fds.data(), fds.size(), &limit, nullptr);
    if (ready > 0) return fds[0].revents != 0 ? Cancelled() : absl::OkStatus();
    if (ready < 0 && errno != EINTR) return ErrnoFailure(kInternal, "cannot wait for", "a file");
  }
}

}  // namespace transcoded
