#pragma once

#include "absl/status/status.h"
#include "client/cli/command_line.h"
#include "client/client.h"

namespace transcoded::cli {

// Carries out one of the commands under `channel`, and prints the outcome.
absl::Status RunChannelCommand(const Command& command, const Client& client,
                               const CallOptions& options);

}  // namespace transcoded::cli
