#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "transcode/v1/service.pb.h"

namespace transcoded::fleet {
class Fleet;
}  // namespace transcoded::fleet

namespace transcoded::monitor {

// Checks the driver, then each GPU, in a short-lived worker each, so that a hang or a crash costs
// no job, and tells the fleet what works. It blocks for seconds, and gives up when `interruption`
// fails.
absl::StatusOr<transcode::v1::CheckDevicesResponse> RunChecks(
    fleet::Fleet& fleet, const transcode::v1::CheckDevicesRequest& request,
    const std::function<absl::Status()>& interruption);

}  // namespace transcoded::monitor
