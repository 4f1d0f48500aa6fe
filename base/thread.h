#pragma once

#include <future>
#include <system_error>
#include <thread>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"

namespace transcoded {

// The standard library throws when the host has no thread to give. These fail with NO_CAPACITY.

inline absl::Status NoThread(const std::system_error& error) {
  return Error(kNoCapacity, absl::StrCat("cannot start another thread: ", error.what()));
}

template <typename Body>
absl::StatusOr<std::jthread> StartThread(Body body) {
  try {
    return std::jthread(std::move(body));
  } catch (const std::system_error& error) {
    return NoThread(error);
  }
}

// Destroying the future waits for the thread.
template <typename Body>
absl::StatusOr<std::future<std::invoke_result_t<Body>>> StartAsync(Body body) {
  try {
    return std::async(std::launch::async, std::move(body));
  } catch (const std::system_error& error) {
    return NoThread(error);
  }
}

}  // namespace transcoded
