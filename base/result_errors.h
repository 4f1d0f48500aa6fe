#pragma once

#include "base/errors.h"

namespace transcoded {

// What was made is not what was asked for, so it is not published.
inline constexpr Reason kContentLost{absl::StatusCode::kInvalidArgument, "CONTENT_LOST"};
inline constexpr Reason kInputChanged{absl::StatusCode::kUnavailable, "INPUT_CHANGED"};
inline constexpr Reason kOutputMismatch{absl::StatusCode::kDataLoss, "OUTPUT_MISMATCH"};
inline constexpr Reason kOutputBusy{absl::StatusCode::kUnavailable, "OUTPUT_BUSY"};

}  // namespace transcoded
