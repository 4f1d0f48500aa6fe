#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace transcoded {

bool IsUnixAddress(absl::string_view address);

// gRPC's name for HOST:PORT, unix:PATH or a socket's absolute path.
std::string GrpcTarget(absl::string_view address);

// Whether the address is on this machine, where no proxy can help.
bool IsLocalAddress(absl::string_view address);

}  // namespace transcoded
