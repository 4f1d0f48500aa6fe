#pragma once

#include <filesystem>
#include <string>

namespace transcoded {

// How a client proves who it is, and knows the daemon. Every field is optional.
struct Credentials {
  std::string token;

  // PEM files, each of which turns TLS on. They are not used on a Unix socket. Without `tls_ca`,
  // the system's authorities are trusted.
  std::filesystem::path tls_ca;
  std::filesystem::path tls_cert;
  std::filesystem::path tls_key;

  // Allows the token to leave this machine without TLS.
  bool insecure = false;
};

}  // namespace transcoded
