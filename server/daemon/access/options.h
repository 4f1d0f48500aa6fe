#pragma once

#include <string>
#include <vector>

namespace transcoded::access {

struct AccessOptions {
  // Files; each may be empty.
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string token_file;

  // The common names of the certificates that have the admin role.
  std::vector<std::string> tls_admins;
  // For a client with no limit of its own; zero is none.
  int max_client_jobs = 0;
  bool insecure = false;

  bool encrypts() const { return !tls_cert.empty(); }
  bool authenticates() const { return !token_file.empty() || !tls_client_ca.empty(); }
};

}  // namespace transcoded::access
