#include "server/gateway/socket_address.h"

#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>

#include "base/errors.h"

namespace transcoded::gateway {

absl::StatusOr<SocketAddress> AddressOf(const transcode::worker::LiveEndpoint& endpoint) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(endpoint.address().c_str(), absl::StrCat(endpoint.port()).c_str(), &hints,
                  &found) != 0) {
    return CannotListen(endpoint, EADDRNOTAVAIL);
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  SocketAddress address{.size = found->ai_addrlen};
  std::memcpy(&address.storage, found->ai_addr, found->ai_addrlen);
  return address;
}

std::string HostOf(const sockaddr& address) {
  std::array<char, NI_MAXHOST> host{};
  const socklen_t size = address.sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
  return getnameinfo(&address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0
             ? host.data()
             : "an unknown address";
}

absl::Status CannotListen(const transcode::worker::LiveEndpoint& endpoint, int error) {
  return Error(kInvalidSpec, absl::StrCat("cannot listen on ", endpoint.origin(), ": ",
                                          std::generic_category().message(error)));
}

}  // namespace transcoded::gateway
