#pragma once

#include <string>

#include "absl/status/status.h"

namespace transcode::worker {
class Failure;
}  // namespace transcode::worker

namespace transcoded::control {

// A status and its reason, in the form that crosses the control socket.
transcode::worker::Failure ToFailure(const absl::Status& status);

// Never OK.
absl::Status FromFailure(const transcode::worker::Failure& failure);

// Replaces each byte that is not UTF-8 with '?'. Protobuf refuses a whole message over one such
// byte in a string field, so text from a file or a file's name must pass through here.
std::string ValidUtf8(absl::string_view text);

}  // namespace transcoded::control
