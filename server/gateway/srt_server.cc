#include <array>
#include <cerrno>
#include <chrono>
#include <future>
#include <list>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "base/thread.h"
#include "codec/channel/srt_library.h"
#include "server/gateway/port_server.h"
#include "server/gateway/socket_address.h"

namespace transcoded::gateway {
namespace {

using channel::Srt;
using channel::SrtSocket;

constexpr auto kSrtAcceptPause = std::chrono::milliseconds(20);
constexpr int kSrtTickMilliseconds = 100;
constexpr int kSrtBacklog = 256;
constexpr size_t kMostSrtHandshakes = 4096;
// Before this, as in SRT 1.2, keys are exchanged only after the connection has been made.
constexpr int kHandshakeWithKeys = 5;

// What the caller is told. SRT numbers them after HTTP's statuses.
enum SrtRejection {
  kSrtOverloaded = 1402,
  kSrtNotFound = 1404,
  kSrtConflict = 1409,
  kSrtServerError = 1500,
  kSrtOldVersion = 1505,
};

// While the channel has no room, this socket's own buffer in libsrt fills, and then loses packets.
void RelaySrt(const SrtSocket& socket, Relay& relay, const std::stop_token& stop) {
  std::array<uint8_t, channel::kLargestSrtMessage> message{};
  absl::string_view unwritten;
  while (!stop.stop_requested() && !relay.IsReplaced()) {
    if (unwritten.empty()) {
      const int size = Srt().receive.call(socket.get(), message.data(), message.size());
      if (size == 0 || (size < 0 && channel::SrtErrno() != EAGAIN)) return;
      if (size > 0)
        unwritten = {reinterpret_cast<char*>(message.data()), static_cast<size_t>(size)};
    }
    if (!unwritten.empty()) {
      relay.NoteActivity();
      if (!relay.Write(unwritten)) return;
      if (unwritten.empty()) continue;
    }
    pollfd channel_end = relay.interest(/*writes=*/true);
    if (poll(&channel_end, 1, kSrtTickMilliseconds) > 0 && channel_end.revents != POLLOUT) return;
  }
}

// libsrt's thread asks about each caller, one thread accepts them, and each sender has a thread.
class SrtServer final : public PortServer {
 public:
  SrtServer(const RouteTable& routes, RefusalLog& refusals)
      : routes_(routes), refusals_(refusals) {}

  absl::Status Start(const transcode::worker::LiveEndpoint& endpoint) {
    ASSIGN_OR_RETURN(SocketAddress address, AddressOf(endpoint));
    const auto ask = [](void* self, int socket, int version, const sockaddr* peer, const char* id) {
      return static_cast<SrtServer*>(self)->Screen(socket, version, HostOf(*peer), id) ? 0 : -1;
    };
    listener_.Reset(Srt().create_socket.call());
    // A key length is proposed to a caller before its stream ID is known, so the port has only one.
    const bool listens =
        listener_.get() >= 0 && listener_.Set(channel::kSrtReceiveBlocks, 0) &&
        (endpoint.key_bytes() == 0 || listener_.Set(channel::kSrtKeyBytes, endpoint.key_bytes())) &&
        (endpoint.address() != "::" || listener_.Set(channel::kSrtIpv6Only, 0)) &&
        Srt().listen_callback.call(listener_.get(), ask, this) >= 0 &&
        Srt().bind.call(listener_.get(), address.get(), static_cast<int>(address.size)) >= 0 &&
        Srt().listen.call(listener_.get(), kSrtBacklog) >= 0;
    if (!listens) return CannotListen(endpoint, channel::SrtErrno());
    ASSIGN_OR_RETURN(thread_, StartThread([this](const std::stop_token& stop) { Run(stop); }));
    return absl::OkStatus();
  }

 private:
  // A caller that has named a channel, and has yet to prove its passphrase.
  struct Handshake {
    std::shared_ptr<Route> route;
    std::string address;
  };

  // On libsrt's thread, which then checks the passphrase. So nothing may be given or taken here.
  bool Screen(int socket, int version, const std::string& address, const char* stream_id) {
    const auto reject = [&](SrtRejection code, absl::string_view why) {
      if (Srt().set_reject_reason.call != nullptr) Srt().set_reject_reason.call(socket, code);
      refusals_.Add(address, why);
      return false;
    };
    const absl::string_view id = absl::NullSafeStringView(stream_id);
    std::shared_ptr<Route> route = routes_.Find(id);
    if (const auto name = SrtResourceName(id); name && !route) route = routes_.Find(*name);
    if (!route) return reject(kSrtNotFound, "no channel has its stream ID");
    const transcode::worker::LiveEndpoint& end = route->endpoint();
    if (version < kHandshakeWithKeys && !end.passphrase().empty()) {
      return reject(kSrtOldVersion, "its SRT is older than 1.3, and cannot prove a passphrase");
    }
    if (const absl::Status status = route->CheckFree(); !status.ok()) {
      return reject(kSrtConflict, status.message());
    }
    if (!channel::ConfigureSrt(socket, end.passphrase(), end.key_bytes(),
                               std::chrono::microseconds(end.latency_us()))) {
      return reject(kSrtServerError, "libsrt refused its channel's settings");
    }
    const MutexLock lock(mutex_);
    if (handshakes_.size() >= kMostSrtHandshakes) {
      return reject(kSrtOverloaded, "too many handshakes are under way");
    }
    handshakes_[socket] = {std::move(route), address};
    return true;
  }

  void Run(const std::stop_token& stop) {
    // Destroying one waits for its thread.
    std::list<std::future<void>> senders;
    while (!stop.stop_requested()) {
      std::erase_if(senders, [](const std::future<void>& sender) {
        return sender.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
      });
      auto socket = std::make_unique<SrtSocket>();
      socket->Reset(Srt().accept.call(listener_.get(), nullptr, nullptr));
      if (socket->get() < 0) {
        ForgetFailedHandshakes();
        std::this_thread::sleep_for(kSrtAcceptPause);
      } else if (const Handshake handshake = TakeHandshake(socket->get()); handshake.route) {
        absl::StatusOr<std::future<void>> sender = Admit(std::move(socket), *handshake.route, stop);
        if (sender.ok()) {
          senders.push_back(*std::move(sender));
        } else {
          refusals_.Add(handshake.address, sender.status().message());
        }
      }
    }
  }

  static absl::StatusOr<std::future<void>> Admit(std::unique_ptr<SrtSocket> socket, Route& route,
                                                 const std::stop_token& stop) {
    if (!socket->Set(channel::kSrtReceiveBlocks, 1) ||
        !socket->Set(channel::kSrtReceiveTimeout, kSrtTickMilliseconds)) {
      return Error(kBadInput, "its connection broke at once");
    }
    ASSIGN_OR_RETURN(std::unique_ptr<Relay> relay, route.Admit());
    return StartAsync([sender = std::move(socket), to = std::move(relay), stop]() mutable {
      RelaySrt(*sender, *to, stop);
      to.reset();
      sender.reset();
    });
  }

  // Its route is null if there is none.
  Handshake TakeHandshake(int socket) {
    const MutexLock lock(mutex_);
    auto entry = handshakes_.extract(socket);
    return entry ? std::move(entry.mapped()) : Handshake();
  }

  // libsrt tells of a wrong passphrase only by closing the socket.
  void ForgetFailedHandshakes() {
    std::vector<int> sockets;
    {
      const MutexLock lock(mutex_);
      sockets.reserve(handshakes_.size());
      for (const auto& entry : handshakes_) sockets.push_back(entry.first);
    }
    for (const int socket : sockets) {
      if (Srt().state.call(socket) <= channel::kSrtConnected) continue;
      refusals_.Add(TakeHandshake(socket).address,
                    "its handshake failed (has it the channel's passphrase?)");
    }
  }

  const RouteTable& routes_;
  RefusalLog& refusals_;
  Mutex mutex_;
  std::map<int, Handshake> handshakes_ GUARDED_BY(mutex_);
  // Closing it waits for a call of Screen, which uses what is above.
  SrtSocket listener_;
  // Last, so that it ends first.
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PortServer>> StartSrtServer(
    const transcode::worker::LiveEndpoint& endpoint, const RouteTable& routes,
    RefusalLog& refusals) {
  RETURN_IF_ERROR(channel::CheckSrtInstalled());
  auto server = std::make_unique<SrtServer>(routes, refusals);
  RETURN_IF_ERROR(server->Start(endpoint));
  return server;
}

}  // namespace transcoded::gateway
