#pragma once

#include "absl/status/status.h"
#include "client/cli/command_line.h"
#include "client/client.h"

namespace transcoded::cli {

// The report has been printed, and holds a failure.
inline constexpr Reason kUnhealthy{absl::StatusCode::kFailedPrecondition, "UNHEALTHY"};

// Has the daemon check its GPUs, and prints what it finds.
absl::Status RunDoctor(const Command& command, const Client& client, const CallOptions& options);

}  // namespace transcoded::cli
