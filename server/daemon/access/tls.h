#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/daemon/access/options.h"

namespace transcoded::access {

// The text of the PEM files. All are empty without TLS.
struct TlsKeys {
  std::string chain;
  std::string key;
  std::string client_ca;
};

// Checks the files against each other, because gRPC would only say that it cannot listen.
absl::StatusOr<TlsKeys> LoadTlsKeys(const AccessOptions& options);

// Reads a small file that `flag` names. A failure is INVALID_ARGUMENT.
absl::StatusOr<std::string> ReadFlagFile(absl::string_view flag, const std::string& path);

}  // namespace transcoded::access
