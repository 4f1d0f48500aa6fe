#pragma once

#include <string>

#include "absl/status/status.h"
#include "server/daemon/storage/media_roots.h"

namespace transcoded::storage {

// Refuses to let output replace the input, whatever link leads to it, or anything but a file.
// `input` is negative for one that is not on this machine.
absl::Status CheckReplaceable(const OutputFolder& folder, const std::string& name, int input);

// The same for each file that a segment of this playlist or manifest could replace.
absl::Status CheckNoSegmentIsInput(const OutputFolder& folder, const std::string& playlist,
                                   int input);

// Refuses a folder that is read-only, and an output that a live stream is being written to.
absl::Status CheckCanWrite(const OutputFolder& folder, const std::string& name);

}  // namespace transcoded::storage
