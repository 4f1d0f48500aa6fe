#pragma once

#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/errors.h"

namespace transcoded {

// Describes errno after a failed call. A full disk or descriptor table overrides `reason`.
inline absl::Status SystemError(Reason reason, absl::string_view what) {
  const int error = errno;
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) reason = kDiskFull;
  if (error == EMFILE || error == ENFILE) reason = kNoCapacity;
  return Error(reason, absl::StrCat(what, ": ", std::generic_category().message(error)));
}

}  // namespace transcoded
