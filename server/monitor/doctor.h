#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "transcode/v1/service.pb.h"

namespace transcoded {

class Fleet;

// Checks the driver, then each GPU, in a short-lived worker each, so that no running job is at
// risk. It blocks for seconds, and gives up when `interruption` fails.
absl::StatusOr<transcode::v1::CheckDevicesResponse> RunChecks(
    const Fleet& fleet, const std::function<absl::Status()>& interruption);

}  // namespace transcoded
