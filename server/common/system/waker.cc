#include "server/common/system/waker.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <system_error>

#include "base/errors.h"
#include "server/common/system/log.h"

namespace transcoded::system {

absl::StatusOr<std::shared_ptr<Waker>> Waker::Create() {
  UniqueFd event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event.valid()) {
    return Error(kNoCapacity,
                 "cannot open another descriptor: " + std::generic_category().message(errno));
  }
  return std::make_shared<Waker>(std::move(event));
}

void Waker::Wake() const {
  if (eventfd_write(event_.get(), 1) != 0) Log(LogLevel::kError, "cannot wake a thread: ", errno);
}

void Waker::Wait(double seconds, std::vector<pollfd> others) const {
  others.push_back({event_.get(), POLLIN});
  const auto milliseconds = static_cast<int>(std::ceil(std::clamp(seconds, 0.0, 3600.0) * 1000));
  if (poll(others.data(), others.size(), milliseconds) <= 0 || others.back().revents == 0) return;
  if (eventfd_t count = 0; eventfd_read(event_.get(), &count) != 0) {
    Log(LogLevel::kError, "cannot reset a wake-up: ", errno);
  }
}

}  // namespace transcoded::system
