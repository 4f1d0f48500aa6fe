#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

namespace transcoded::http {

// A listening socket. Connections wait in its backlog until a Server takes it.
struct Listener {
  // Takes HOST:PORT. Port 0 is any free one.
  static absl::StatusOr<Listener> Open(const std::string& address, bool encrypted);

  UniqueFd socket;
  // Such as "http://127.0.0.1:9090": the host as it was given, and the port that it got.
  std::string origin;
};

}  // namespace transcoded::http
