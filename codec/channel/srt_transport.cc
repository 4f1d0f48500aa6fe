#include <netdb.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/channel/srt_library.h"
#include "codec/channel/transport.h"

namespace transcoded::channel {
namespace {

// Seven packets of MPEG-TS.
constexpr size_t kSrtMessageBytes = 1316;
constexpr int kSrtWaitMilliseconds = 100;
constexpr Micros kSrtHandshakePoll = std::chrono::milliseconds(5);
constexpr Micros kUsualSrtLatency = std::chrono::milliseconds(120);

int SrtFailure() { return AVERROR(SrtErrno()); }

// A caller. Listeners are served by a gateway.
class SrtTransport final : public Transport {
 public:
  using Transport::Transport;

  // The receiver plays a fixed time late, and discards what it holds when the sender closes.
  ~SrtTransport() override {
    if (!is_sending_) return;
    const Micros end = SteadyMicros() + std::max(endpoint().latency, kUsualSrtLatency) +
                       std::chrono::milliseconds(500);
    while (SteadyMicros() < end && !IsAbandoned())
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }

  int Open(Direction direction) override {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(endpoint().address.c_str(), absl::StrCat(endpoint().port).c_str(), &hints,
                    &found) != 0) {
      return AVERROR(EADDRNOTAVAIL);
    }
    const std::unique_ptr<addrinfo, media::FreeByValue<freeaddrinfo>> place(found);
    socket_.Reset(Srt().create_socket.call());
    if (socket_.get() < 0 || !Configure(direction)) return SrtFailure();
    if (const int result = Call(*place); result < 0) return result;
    const bool blocks = socket_.Set(kSrtReceiveBlocks, 1) &&
                        socket_.Set(kSrtReceiveTimeout, kSrtWaitMilliseconds) &&
                        socket_.Set(kSrtSendTimeout, kSrtWaitMilliseconds);
    return blocks ? 0 : SrtFailure();
  }

  int Read(std::span<uint8_t> buffer) override {
    if (unread_.empty()) {
      const int size = Retry(
          [&] { return Srt().receive.call(socket_.get(), message_.data(), kLargestSrtMessage); });
      if (size <= 0) return size;
      unread_ = media::Bytes(message_).first(size);
    }
    const size_t count = std::min(unread_.size(), buffer.size());
    std::copy_n(unread_.begin(), count, buffer.begin());
    unread_ = unread_.subspan(count);
    return static_cast<int>(count);
  }

  int Write(media::Bytes bytes) override {
    while (!bytes.empty()) {
      const int size = static_cast<int>(std::min(bytes.size(), kSrtMessageBytes));
      const int sent = Retry([&] { return Srt().send.call(socket_.get(), bytes.data(), size); });
      is_sending_ = sent == size;
      if (!is_sending_) return sent < 0 ? sent : AVERROR(EIO);
      bytes = bytes.subspan(size);
    }
    return 0;
  }

 private:
  // The handshake does not block, so that it can be abandoned.
  bool Configure(Direction direction) const {
    const Endpoint& end = endpoint();
    return socket_.Set(kSrtReceiveBlocks, 0) &&
           (direction != Direction::kSend || socket_.Set(kSrtSender, 1)) &&
           ConfigureSrt(socket_.get(), end.passphrase, end.key_bytes, end.latency) &&
           (end.stream.empty() || socket_.Set(kSrtStreamId, end.stream)) &&
           (end.address != "::" || socket_.Set(kSrtIpv6Only, 0));
  }

  int Call(const addrinfo& place) {
    if (Srt().connect.call(socket_.get(), place.ai_addr, static_cast<int>(place.ai_addrlen)) < 0) {
      return SrtFailure();
    }
    for (; !ShouldStop(); std::this_thread::sleep_for(kSrtHandshakePoll)) {
      const int state = Srt().state.call(socket_.get());
      if (state != kSrtConnecting) return state == kSrtConnected ? 0 : AVERROR(EIO);
    }
    return AVERROR_EXIT;
  }

  template <class Attempt>
  int Retry(const Attempt& attempt) const {
    while (!ShouldStop()) {
      const int result = attempt();
      if (result >= 0) return result;
      if (const int failure = SrtFailure(); failure != AVERROR(EAGAIN)) return failure;
    }
    return AVERROR_EXIT;
  }

  SrtSocket socket_;
  std::array<uint8_t, kLargestSrtMessage> message_{};
  media::Bytes unread_;
  bool is_sending_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> MakeSrtTransport(const Endpoint& endpoint,
                                                            std::function<bool()> abandoned) {
  RETURN_IF_ERROR(CheckSrtInstalled());
  return std::make_unique<SrtTransport>(endpoint, std::move(abandoned));
}

}  // namespace transcoded::channel
