#pragma once

#include <sys/socket.h>

#include <string>

#include "absl/status/statusor.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::gateway {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof(sockaddr_storage);

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
};

// Where a listener listens.
absl::StatusOr<SocketAddress> AddressOf(const transcode::worker::LiveEndpoint& endpoint);

// In digits, and without the port.
std::string HostOf(const sockaddr& address);

// The failure to listen, for an errno.
absl::Status CannotListen(const transcode::worker::LiveEndpoint& endpoint, int error);

}  // namespace transcoded::gateway
