#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/access/options.h"
#include "server/daemon/http/route.h"

namespace transcoded::http {

// Keeps web sites from using the daemon through a visitor's browser, which reaches loopback and
// sends its saved login and its certificate wherever a site tells it to. Immutable.
class BrowserPolicy {
 public:
  // `own_origin` is the listener's. A malformed one of `allowed_origins` is INVALID_ARGUMENT.
  static absl::StatusOr<BrowserPolicy> Create(const std::string& own_origin,
                                              const std::vector<std::string>& allowed_origins,
                                              const access::AccessOptions& access);

  // Fails with ORIGIN_NOT_ALLOWED.
  absl::Status Check(const Request& request, Audience audience) const;

  // Lets a script of another origin read the response, or go on after a preflight, if it may.
  void AddCorsHeaders(const Request& request, Audience audience, Response& response) const;

 private:
  absl::Status CheckHost(const Request& request, Audience audience) const;
  bool IsFromAnotherSite(const Request& request, Audience audience) const;

  std::set<std::string> origins_;  // As browsers write them.
  std::set<std::string> hosts_;
  bool authenticates_ = false;
  bool insecure_ = false;
};

}  // namespace transcoded::http
