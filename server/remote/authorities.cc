#include "server/remote/authorities.h"

#include <unistd.h>

#include <fstream>
#include <sstream>

namespace transcoded {

// A libcurl that we bring along cannot know which family of systems it is on.
const std::string& HostAuthoritiesFile() {
  static const auto* file = [] {
    for (const char* path : {"/etc/ssl/certs/ca-certificates.crt",  // Debian's
                             "/etc/pki/tls/certs/ca-bundle.crt",    // Red Hat's
                             "/etc/ssl/ca-bundle.pem"}) {           // SUSE's
      if (access(path, R_OK) == 0) return new std::string(path);
    }
    return new std::string;
  }();
  return *file;
}

std::string AuthoritiesWith(const std::string& ca_file) {
  std::string pem;
  for (const std::string& path : {HostAuthoritiesFile(), ca_file}) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    pem += text.str() + "\n";
  }
  return pem;
}

}  // namespace transcoded
