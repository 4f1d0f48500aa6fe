#pragma once

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "server/common/remote/range_reader.h"

namespace transcoded::remote {

// A link is a descriptor that stands for a remote input, and goes to a worker wherever the input
// file's own would. See remote.proto.

// The form in which a worker is given a URL.
std::string LinkText(const UrlParts& url);

absl::StatusOr<UniqueFd> MakeInputLink(const RemoteInput& input);

bool IsInputLink(int fd);

absl::StatusOr<RemoteInput> ReadInputLink(int fd);

}  // namespace transcoded::remote
