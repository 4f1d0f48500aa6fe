#pragma once

#include <string>
#include <vector>

#include "server/daemon/http/browser_policy.h"
#include "server/daemon/http/route.h"

namespace transcoded::http {

// Finds a request's route, and admits the request to it. Thread-safe.
class Router {
 public:
  // `access` must outlive it.
  Router(std::vector<Route> routes, BrowserPolicy browsers, const access::Access& access)
      : routes_(std::move(routes)), browsers_(std::move(browsers)), access_(access) {}

  // While `capacity` is a failure, that is the answer to all but probes.
  Response Answer(Request& request, const absl::Status& capacity) const;

  bool IsPublic(const Request& request) const {
    return Find(request).audience == Audience::kPublic;
  }

 private:
  struct Match {
    const Route* route = nullptr;      // Null when the path has none for the method.
    std::vector<std::string> methods;  // Empty when nothing is at the path.
    Audience audience = Audience::kClient;
    std::string argument;
  };

  Match Find(const Request& request) const;
  Response Dispatch(Request& request, const Match& match) const;
  absl::Status Authenticate(Request& request, Audience audience) const;
  Response Refusal(const absl::Status& failure, Audience audience) const;

  const std::vector<Route> routes_;
  const BrowserPolicy browsers_;
  const access::Access& access_;
};

}  // namespace transcoded::http
