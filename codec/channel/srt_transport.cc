// conda-forge has no libsrt, and its FFmpeg has no SRT, so the host's library is loaded when it is
// first needed. The declarations follow its reference for versions 1.4 and 1.5.

#include <netdb.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>

#include "absl/strings/str_cat.h"
#include "codec/channel/transport.h"
#include "codec/nvidia/driver.h"

namespace transcoded::channel {
namespace {

enum SrtOption {
  kSrtReceiveBlocks = 2,
  kSrtSendTimeout = 13,
  kSrtReceiveTimeout = 14,
  kSrtSender = 21,
  kSrtLatency = 23,
  kSrtPassphrase = 26,
  kSrtKeyBytes = 27,
  kSrtStreamId = 46,
  kSrtIpv6Only = 54,
};
enum SrtState { kSrtConnecting = 4, kSrtConnected = 5 };
// Errors of this thousand mean "not yet".
constexpr int kSrtAgain = 6;

// Seven packets of MPEG-TS.
constexpr size_t kSrtMessageBytes = 1316;
constexpr size_t kLargestSrtMessage = 1500;
constexpr int kSrtWaitMilliseconds = 100;
constexpr Micros kSrtHandshakePoll = std::chrono::milliseconds(5);
constexpr Micros kUsualSrtLatency = std::chrono::milliseconds(120);

nvidia::SharedLibrary FindLibsrt() {
  for (const char* name :
       {"libsrt.so.1.5", "libsrt-gnutls.so.1.5", "libsrt-gnutls.so.1.4", "libsrt.so.1.4"}) {
    if (nvidia::SharedLibrary library(name); library.status().ok()) return library;
  }
  return nvidia::SharedLibrary("libsrt.so.1");
}

struct SrtApi {
  template <class Signature>
  using Function = nvidia::DriverFunction<Signature>;

  nvidia::SharedLibrary library = FindLibsrt();
  Function<int()> startup{library, "srt_startup"};
  Function<int()> create_socket{library, "srt_create_socket"};
  Function<int(int, int, const void*, int)> set_option{library, "srt_setsockflag"};
  Function<int(int, const sockaddr*, int)> bind{library, "srt_bind"};
  Function<int(int, int)> listen{library, "srt_listen"};
  Function<int(int, sockaddr*, int*)> accept{library, "srt_accept"};
  Function<int(int, const sockaddr*, int)> connect{library, "srt_connect"};
  Function<int(int)> state{library, "srt_getsockstate"};
  Function<int(int, const uint8_t*, int)> send{library, "srt_send"};
  Function<int(int, uint8_t*, int)> receive{library, "srt_recv"};
  Function<int(int)> close{library, "srt_close"};
  Function<int(int*)> last_error{library, "srt_getlasterror"};
  bool started = library.status().ok() && startup.call() >= 0;
};

const SrtApi& Srt() {
  static const auto* api = new SrtApi;
  return *api;
}

// The failure of this thread's last call.
int SrtFailure() {
  int system_error = 0;
  if (Srt().last_error.call(&system_error) / 1000 == kSrtAgain) return AVERROR(EAGAIN);
  return AVERROR(system_error > 0 ? system_error : EIO);
}

class SrtSocket {
 public:
  SrtSocket() = default;
  SrtSocket(const SrtSocket&) = delete;
  SrtSocket& operator=(const SrtSocket&) = delete;
  ~SrtSocket() { Reset(-1); }

  int get() const { return id_; }
  void Reset(int id) {
    // It fails only for a socket that has gone already.
    if (const int old = std::exchange(id_, id); old >= 0) Srt().close.call(old);
  }

  bool Set(SrtOption option, int value) const {
    return Srt().set_option.call(id_, option, &value, sizeof value) >= 0;
  }
  bool Set(SrtOption option, const std::string& text) const {
    return Srt().set_option.call(id_, option, text.data(), static_cast<int>(text.size())) >= 0;
  }

 private:
  int id_ = -1;
};

class SrtTransport final : public Transport {
 public:
  using Transport::Transport;

  // The receiver plays a fixed time late, and discards what it holds when the sender closes.
  ~SrtTransport() override {
    if (!is_sending_) return;
    std::this_thread::sleep_for(std::max(endpoint().latency, kUsualSrtLatency) +
                                std::chrono::milliseconds(500));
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
    if (const int result = endpoint().listens ? Accept(*place) : Call(*place); result < 0) {
      return result;
    }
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
    const auto latency = std::chrono::duration_cast<std::chrono::milliseconds>(end.latency);
    return socket_.Set(kSrtReceiveBlocks, 0) &&
           (direction != Direction::kSend || socket_.Set(kSrtSender, 1)) &&
           (end.passphrase.empty() || socket_.Set(kSrtPassphrase, end.passphrase)) &&
           (end.key_bytes == 0 || socket_.Set(kSrtKeyBytes, end.key_bytes)) &&
           (end.stream.empty() || socket_.Set(kSrtStreamId, end.stream)) &&
           (end.latency == Micros(0) ||
            socket_.Set(kSrtLatency, static_cast<int>(latency.count()))) &&
           (end.address != "::" || socket_.Set(kSrtIpv6Only, 0));
  }

  // The listener closes once it has its sender, so that no other is kept waiting.
  int Accept(const addrinfo& place) {
    if (Srt().bind.call(socket_.get(), place.ai_addr, static_cast<int>(place.ai_addrlen)) < 0 ||
        Srt().listen.call(socket_.get(), /*backlog=*/1) < 0) {
      return SrtFailure();
    }
    const int sender = Retry([&] {
      std::this_thread::sleep_for(kSrtHandshakePoll);
      return Srt().accept.call(socket_.get(), nullptr, nullptr);
    });
    if (sender >= 0) socket_.Reset(sender);
    return sender;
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
  if (!Srt().started) {
    return Error(kInvalidSpec,
                 "SRT needs libsrt 1.4 or 1.5 on the daemon's host: install libsrt1.5-gnutls on "
                 "Debian or Ubuntu, or srt-libs on Red Hat's family");
  }
  return std::make_unique<SrtTransport>(endpoint, std::move(abandoned));
}

}  // namespace transcoded::channel
