#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "base/thread.h"
#include "server/gateway/port_server.h"
#include "server/gateway/rtmp_connection.h"
#include "server/gateway/socket_address.h"

namespace transcoded::gateway {
namespace {

constexpr int kRtmpTickMilliseconds = 100;
// Connections that have not been admitted to a channel.
constexpr int kMostStrangers = 256;
// So that a flood cannot push a connection out before it has had its turns.
constexpr int kAcceptsPerStep = 8;

bool SetSocketOption(const UniqueFd& socket, int level, int name, int value) {
  return setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

// One thread serves every connection.
class RtmpServer final : public PortServer {
 public:
  RtmpServer(UniqueFd listener, const RouteTable& routes, RefusalLog& refusals)
      : listener_(std::move(listener)), routes_(routes), refusals_(refusals) {}

  absl::Status Start() {
    ASSIGN_OR_RETURN(thread_, StartThread([this](const std::stop_token& stop) {
                       while (!stop.stop_requested()) Step();
                     }));
    return absl::OkStatus();
  }

 private:
  void Step() {
    std::vector<pollfd> ready;
    for (const RtmpConnection& connection : connections_) {
      for (const pollfd& interest : connection.Interests()) ready.push_back(interest);
    }
    ready.push_back({SteadyNow() < accept_again_at_ ? -1 : listener_.get(), POLLIN});
    if (poll(ready.data(), ready.size(), kRtmpTickMilliseconds) < 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(kRtmpTickMilliseconds));
    }
    // Oldest first, so that a sender is heard before another asks whether it is silent.
    size_t at = 0;
    for (auto connection = connections_.begin(); connection != connections_.end(); at += 2) {
      const bool goes_on = connection->Step(ready[at].revents, ready[at + 1].revents);
      connection = goes_on ? std::next(connection) : connections_.erase(connection);
    }
    for (int i = 0; i < kAcceptsPerStep && ready.back().revents != 0 && Accept(); ++i) MakeRoom();
  }

  bool Accept() {
    SocketAddress peer;
    UniqueFd socket(accept4(listener_.get(), peer.get(), &peer.size, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket.valid()) {
      // Without a descriptor or memory, the listener would be ready again at once.
      if (errno != EAGAIN && errno != ECONNABORTED) {
        accept_again_at_ = SteadyNow() + kRtmpTickMilliseconds / 1000.0;
      }
      return false;
    }
    connections_.emplace_back(std::move(socket), HostOf(*peer.get()), routes_, refusals_);
    return true;
  }

  // A new connection is never refused for lack of room, or idle ones could lock an encoder out. The
  // oldest of the address that has the most goes instead, and one with a right key goes last.
  void MakeRoom() {
    std::map<absl::string_view, int> counts;
    int strangers = 0;
    for (const RtmpConnection& connection : connections_) {
      if (connection.admitted()) continue;
      ++counts[connection.address()];
      ++strangers;
    }
    if (strangers <= kMostStrangers) return;
    const auto evicted =
        std::ranges::max_element(connections_, {}, [&](const RtmpConnection& connection) {
          if (connection.admitted()) return std::pair(-1, false);
          return std::pair(counts[connection.address()], !connection.awaits_turn());
        });
    refusals_.Add(evicted->address(), "too many connections have yet to give a stream key");
    connections_.erase(evicted);
  }

  const UniqueFd listener_;
  const RouteTable& routes_;
  RefusalLog& refusals_;
  std::list<RtmpConnection> connections_;
  Seconds accept_again_at_ = 0;
  // Last, so that it ends first.
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PortServer>> StartRtmpServer(
    const transcode::worker::LiveEndpoint& endpoint, const RouteTable& routes,
    RefusalLog& refusals) {
  ASSIGN_OR_RETURN(SocketAddress address, AddressOf(endpoint));
  const int family = address.storage.ss_family;
  UniqueFd listener(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // Connections inherit TCP_NODELAY.
  const bool listens =
      listener.valid() && SetSocketOption(listener, SOL_SOCKET, SO_REUSEADDR, 1) &&
      SetSocketOption(listener, IPPROTO_TCP, TCP_NODELAY, 1) &&
      (family != AF_INET6 || SetSocketOption(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
      bind(listener.get(), address.get(), address.size) == 0 &&
      listen(listener.get(), SOMAXCONN) == 0;
  if (!listens) return CannotListen(endpoint, errno);
  auto server = std::make_unique<RtmpServer>(std::move(listener), routes, refusals);
  RETURN_IF_ERROR(server->Start());
  return server;
}

}  // namespace transcoded::gateway
