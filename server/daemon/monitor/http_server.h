#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/access/access.h"

namespace transcoded::monitor {

struct PageRequest {
  std::string path;
  std::string host;  // The Host header.
  access::ClientCredentials credentials;
};

struct PageAnswer {
  int status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
};

// Answers GET and HEAD, over TLS if `access` has a certificate. Nothing else here knows httplib.
class HttpServer {
 public:
  // Called on many threads at once, and never after the server is destroyed.
  using Handler = std::function<PageAnswer(const PageRequest&)>;

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address,
                                                           const access::AccessOptions& access,
                                                           Handler handler);
  virtual ~HttpServer() = default;
};

}  // namespace transcoded::monitor
