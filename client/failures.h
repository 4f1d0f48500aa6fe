#pragma once

#include <cerrno>
#include <system_error>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"

namespace transcoded {

// Failures that only a client can see. The others are in base/errors.h.
inline constexpr Reason kNoServer{absl::StatusCode::kUnavailable, "NO_SERVER"};
inline constexpr Reason kTimedOut{absl::StatusCode::kDeadlineExceeded, "TIMED_OUT"};

inline absl::Status Cancelled() { return Error(kCancelled, "cancelled"); }
inline absl::Status TimedOut() { return Error(kTimedOut, "timed out"); }

// Describes errno, as "ACTION SUBJECT: No such file or directory".
inline absl::Status ErrnoFailure(Reason reason, absl::string_view action,
                                 absl::string_view subject) {
  const std::error_code error(errno, std::generic_category());
  return Error(reason, absl::StrCat(action, " ", subject, ": ", error.message()));
}

}  // namespace transcoded
