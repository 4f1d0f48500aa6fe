#pragma once

// For calls in which the daemon opens files by itself, with no client there to send them.

#include <string>
#include <vector>

#include "client/client.h"

namespace transcoded {

// The URL, or the absolute path.
absl::StatusOr<std::string> NameForDaemon(const Location& location, bool is_output);

// Refuses a path at which the daemon does not see what this program sees.
absl::Status CheckSeen(const Connection& connection, const std::string& path, bool is_input,
                       const CallOptions& options);

// Does both for the outputs, and writes their names into `start`, which has a spec for each.
absl::Status NameOutputsForDaemon(const Connection& connection,
                                  const std::vector<Location>& outputs,
                                  transcode::v1::TranscodeStart& start, const CallOptions& options);

}  // namespace transcoded
