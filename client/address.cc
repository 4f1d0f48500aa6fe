#include "client/address.h"

#include <arpa/inet.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace transcoded {

bool IsUnixAddress(absl::string_view address) {
  return absl::StartsWith(address, "unix:") || absl::StartsWith(address, "/");
}

std::string GrpcTarget(absl::string_view address) {
  if (!IsUnixAddress(address)) return std::string(address);
  // gRPC reads the target as a URI.
  return absl::StrCat("unix:", absl::StrReplaceAll(absl::StripPrefix(address, "unix:"),
                                                   {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}}));
}

bool IsLocalAddress(absl::string_view address) {
  if (IsUnixAddress(address)) return true;
  const std::string host = absl::AsciiStrToLower(address.substr(0, address.rfind(':')));
  if (in_addr ip{}; inet_pton(AF_INET, host.c_str(), &ip) == 1) {
    return ntohl(ip.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "localhost" || host == "[::1]";
}

}  // namespace transcoded
