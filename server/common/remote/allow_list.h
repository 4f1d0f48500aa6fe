#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/url.h"

namespace transcoded::remote {

// The hosts that may be contacted (--allow-host), whatever the protocol. An empty list allows none.
// Its const methods are thread-safe.
class AllowList {
 public:
  // NAME, *.DOMAIN, * or an IP address, each with an optional :PORT; or a network, as 10.0.0.0/8.
  absl::Status Add(absl::string_view pattern);

  // Fails with HOST_NOT_ALLOWED. It goes by the host as written, and resolves nothing.
  absl::Status Check(const UrlParts& url) const;

  // What was added, from which the list can be made again.
  std::vector<std::string> Patterns() const;

 private:
  struct Rule {
    std::string pattern;
    std::string name;  // With `wildcard`, how a name must end.
    bool wildcard = false;
    std::string address;  // The 4 or 16 bytes of an IP address, instead of a name.
    int prefix_bits = 0;  // How much of the address counts.
    int port = 0;         // Zero for any.

    bool Read(absl::string_view text);
    bool Matches(const UrlParts& url) const;
  };

  std::vector<Rule> rules_;
};

}  // namespace transcoded::remote
