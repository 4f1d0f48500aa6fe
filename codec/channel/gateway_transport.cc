#include "codec/channel/gateway_transport.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/status_macros.h"
#include "codec/channel/gateway_link.h"

namespace transcoded::channel {
namespace {

constexpr int kGatewayWaitMilliseconds = 100;

class GatewayTransport final : public Transport {
 public:
  using Transport::Transport;

  int Open(Direction /*direction*/) override {
    while (!ShouldStop()) {
      connection_ = TakeConnection(endpoint().gateway);
      if (connection_.valid()) return 0;
      if (!CheckGateway(endpoint()).ok()) return AVERROR(EPIPE);
      AwaitInput(endpoint().gateway);
    }
    return AVERROR_EXIT;
  }

  int Read(std::span<uint8_t> buffer) override {
    while (!ShouldStop()) {
      const ssize_t size = recv(connection_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
      if (size >= 0) return size > 0 ? static_cast<int>(size) : AVERROR_EOF;
      if (errno == ECONNRESET) return AwaitGatewaysEnd();
      if (errno != EAGAIN && errno != EINTR) return AVERROR(errno);
      AwaitInput(connection_.get());
    }
    return AVERROR_EXIT;
  }

  int Write(media::Bytes /*bytes*/) override { return AVERROR(ENOSYS); }

 private:
  // A dying process closes its sockets one by one, and CheckGateway must not pass in between.
  int AwaitGatewaysEnd() const {
    pollfd closing{endpoint().gateway, POLLRDHUP};
    while (!ShouldStop() && poll(&closing, 1, kGatewayWaitMilliseconds) <= 0) {
    }
    return AVERROR(ECONNRESET);
  }

  static void AwaitInput(int fd) {
    pollfd input{fd, POLLIN};
    poll(&input, 1, kGatewayWaitMilliseconds);
  }

  UniqueFd connection_;
};

}  // namespace

absl::Status CheckGateway(const Endpoint& endpoint) {
  pollfd closing{endpoint.gateway, POLLRDHUP};
  if (poll(&closing, 1, /*timeout=*/0) <= 0) return absl::OkStatus();
  return Error(kRemoteUnavailable, "the process that listened on " + endpoint.origin + " died");
}

absl::StatusOr<std::unique_ptr<Transport>> MakeGatewayTransport(const Endpoint& endpoint,
                                                                std::function<bool()> abandoned) {
  RETURN_IF_ERROR(CheckGateway(endpoint));
  return std::make_unique<GatewayTransport>(endpoint, std::move(abandoned));
}

}  // namespace transcoded::channel
