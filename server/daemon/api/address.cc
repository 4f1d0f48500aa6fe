#include "server/daemon/api/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/unique_fd.h"

namespace transcoded::api {
namespace {

bool IsLoopback(const addrinfo& host) {
  if (host.ai_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(host.ai_addr)->sin6_addr);
  }
  const in_addr_t ip = ntohl(reinterpret_cast<const sockaddr_in*>(host.ai_addr)->sin_addr.s_addr);
  return ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

// gRPC unlinks whatever socket is in its way, even one that is being served.
absl::Status CheckUnix(absl::string_view path) {
  sockaddr_un name{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof name.sun_path) {
    return absl::InvalidArgumentError("a socket's path must have 1 to 107 bytes");
  }
  path.copy(name.sun_path, path.size());
  const UniqueFd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!probe.valid()) return absl::ErrnoToStatus(errno, "cannot open a socket");
  if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0 ||
      errno == EAGAIN) {
    return absl::AlreadyExistsError("the socket is in use by another program");
  }
  if (errno == ENOENT || errno == ECONNREFUSED) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot use the socket");
}

absl::Status CheckTcp(absl::string_view address, const access::AccessOptions& access) {
  constexpr uint32_t kMaxPort = 65535;
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == absl::string_view::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > kMaxPort) {
    return absl::InvalidArgumentError("expected HOST:PORT or unix:PATH");
  }
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    return absl::InvalidArgumentError(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  if (access.insecure || (access.encrypts() && access.authenticates())) return absl::OkStatus();
  for (; found != nullptr; found = found->ai_next) {
    if (!IsLoopback(*found)) {
      return absl::InvalidArgumentError(
          "this is beyond loopback, so it needs both TLS (--tls-cert and --tls-key) and "
          "authentication (--token-file or --tls-client-ca), or else --insecure");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckListenAddress(absl::string_view flag, const std::string& address,
                                const access::AccessOptions& access) {
  absl::string_view path = address;
  const absl::Status status =
      absl::ConsumePrefix(&path, "unix:") ? CheckUnix(path) : CheckTcp(address, access);
  if (status.ok()) return absl::OkStatus();
  return {status.code(), absl::StrCat(flag, " ", address, ": ", status.message())};
}

}  // namespace transcoded::api
