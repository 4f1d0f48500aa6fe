#include "server/daemon/http/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/errors.h"

namespace transcoded::http {
namespace {

bool SetOption(const UniqueFd& socket, int level, int name, int value) {
  return setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

// httplib's own would let a second daemon share the port, and has a backlog of five.
bool Listen(const UniqueFd& socket, const addrinfo& place) {
  return socket.valid() && SetOption(socket, SOL_SOCKET, SO_REUSEADDR, 1) &&
         (place.ai_family != AF_INET6 || SetOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
         bind(socket.get(), place.ai_addr, place.ai_addrlen) == 0 &&
         listen(socket.get(), SOMAXCONN) == 0;
}

}  // namespace

absl::StatusOr<Listener> Listener::Open(const std::string& address, bool encrypted) {
  const size_t colon = address.rfind(':');
  const std::string name = address.substr(0, colon);
  const std::string host(absl::StripSuffix(absl::StripPrefix(name, "["), "]"));
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (absl::StartsWith(address, "unix:") ||
      getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &hints, &found) != 0) {
    return Error(kInvalidSpec, "--http " + address + ": expected HOST:PORT");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  int error = 0;
  for (; found != nullptr; found = found->ai_next) {
    UniqueFd fd(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    sockaddr_in6 bound{};  // Both families have their port in the same place.
    socklen_t size = sizeof bound;
    if (Listen(fd, *found) &&
        getsockname(fd.get(), reinterpret_cast<sockaddr*>(&bound), &size) == 0) {
      return Listener{std::move(fd), absl::StrCat(encrypted ? "https://" : "http://", name, ":",
                                                  ntohs(bound.sin6_port))};
    }
    error = errno;
  }
  return absl::UnavailableError(
      absl::StrCat("--http: cannot listen on ", address, ": ", std::strerror(error)));
}

}  // namespace transcoded::http
