#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/seconds.h"
#include "server/daemon/http/listener.h"
#include "server/daemon/http/route.h"

namespace transcoded::http {

struct ServerOptions {
  // The web sites whose scripts may use the API.
  std::vector<std::string> allowed_origins;
  int max_connections = 256;
  // How long a body, in either direction, may stall.
  Seconds client_timeout = 60;
};

// Serves routes, with a thread for each connection. When it is full, a new connection takes the
// place of the one that has gone longest without a request. Not thread-safe.
class Server {
 public:
  // `access`, and whatever the handlers use, must outlive the server. It has TLS if `access` does.
  static absl::StatusOr<std::unique_ptr<Server>> Start(Listener listener, std::vector<Route> routes,
                                                       const access::Access& access,
                                                       const ServerOptions& options);
  // Stops, however long a handler takes.
  virtual ~Server() = default;

  // Interrupts the requests, gives their responses a second to leave, and closes the connections.
  // Returns whether every handler has ended within `patience`.
  virtual bool Stop(Seconds patience) = 0;
};

}  // namespace transcoded::http
