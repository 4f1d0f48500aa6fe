#pragma once

#include "absl/status/status.h"
#include "client/cli/command_line.h"
#include "client/client.h"

namespace transcoded::cli {

// Runs a job whose one output is a measurement, and prints that. The spec's container says which.
absl::Status RunMeasurement(const Command& command, const Client& client,
                            const CallOptions& options);

}  // namespace transcoded::cli
