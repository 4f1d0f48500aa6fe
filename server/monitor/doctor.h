#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "transcode/v1/service.pb.h"

namespace transcoded {

class Fleet;

// Checks the driver, then each GPU, in a short-lived worker each, so that no running job is at
// risk, and tells the fleet what works. It blocks for seconds, and gives up when `interruption`
// fails.
absl::StatusOr<transcode::v1::CheckDevicesResponse> RunChecks(
    Fleet& fleet, const transcode::v1::CheckDevicesRequest& request,
    const std::function<absl::Status()>& interruption);

}  // namespace transcoded
