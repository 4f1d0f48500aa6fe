#pragma once

#include <stdexcept>
#include <utility>

#include "absl/status/statusor.h"

namespace transcoded::test {

// Ends the test unless all is well. Unlike an ASSERT, it works in a function that returns a value.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <class T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

}  // namespace transcoded::test
