#pragma once

#include "absl/status/status.h"
#include "client/cli/command_line.h"
#include "client/client.h"

namespace transcoded::cli {

// Carries out submit, jobs, watch, cancel or delete, and prints the outcome.
absl::Status RunJobCommand(const Command& command, const Client& client,
                           const CallOptions& options);

}  // namespace transcoded::cli
