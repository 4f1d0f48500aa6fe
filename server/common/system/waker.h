#pragma once

#include <poll.h>

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/seconds.h"
#include "base/unique_fd.h"

namespace transcoded::system {

// Lets one thread sleep until another has news for it, or a descriptor is ready. Thread-safe,
// with one thread waiting.
class Waker {
 public:
  static absl::StatusOr<std::shared_ptr<Waker>> Create();
  explicit Waker(UniqueFd event) : event_(std::move(event)) {}

  // Ends the current wait, or else the next.
  void Wake() const;

  // May return early, so callers check what they were waiting for.
  void Wait(double seconds, std::vector<pollfd> others = {}) const;

  // For a thread that polls for itself. It is ready from a Wake until the next Wait.
  pollfd interest() const { return {event_.get(), POLLIN}; }

 private:
  UniqueFd event_;
};

}  // namespace transcoded::system
