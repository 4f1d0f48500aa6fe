#include "server/common/remote/authorities.h"

#include <unistd.h>

#include <fstream>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace transcoded::remote {
namespace {

std::string TextOfFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

}  // namespace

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
  return absl::StrCat(TextOfFile(HostAuthoritiesFile()), "\n", TextOfFile(ca_file), "\n");
}

bool HoldsPemCertificate(const std::string& path) {
  return absl::StrContains(TextOfFile(path), "CERTIFICATE-----");
}

}  // namespace transcoded::remote
