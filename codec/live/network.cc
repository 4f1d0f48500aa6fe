#include "codec/live/network.h"

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace transcoded {
namespace {

using Protocol = Endpoint::Protocol;
using std::chrono::milliseconds;
using std::chrono::seconds;

// A peer that neither sends nor takes anything for so long has gone.
constexpr Micros kLongestSilence = seconds(5);
// For a server that has never answered, which may only be starting.
constexpr Micros kFirstContactTime = seconds(10);
constexpr Micros kRetryPause = milliseconds(200);
constexpr Micros kUsualSrtLatency = milliseconds(120);
constexpr int kUdpBufferBytes = 8 << 20;
constexpr int kTsPacketBytes = 188;

// libavformat's RTMP listener takes any stream key, and tells of a wrong one only in its log.
thread_local bool saw_wrong_key = false;

void WatchLog(void* /*context*/, int /*level*/, const char* format, va_list /*arguments*/) {
  if (absl::StartsWith(format, "Unexpected stream ")) saw_wrong_key = true;
}

// The URL holds nothing that a client wrote, except for an RTMP listener's path.
std::string Configure(const Endpoint& endpoint, Options& options) {
  const bool ipv6 = absl::StrContains(endpoint.address, ':');
  const std::string place =
      absl::StrCat("://", ipv6 ? "[" : "", endpoint.address, ipv6 ? "]:" : ":", endpoint.port);
  if (endpoint.protocol == Protocol::kUdp) {
    options.Set("protocol_whitelist", "udp");
    // Without this it would listen on every address. For a group, it would name an interface.
    if (!endpoint.multicast) options.Set("localaddr", endpoint.address);
    options.Set("buffer_size", kUdpBufferBytes);
    options.Set("fifo_size", kUdpBufferBytes / kTsPacketBytes);
    options.Set("overrun_nonfatal", 1);
    return "udp" + place;
  }
  if (endpoint.protocol == Protocol::kSrt) {
    options.Set("protocol_whitelist", "srt");
    options.Set("mode", endpoint.listens ? "listener" : "caller");
    if (!endpoint.passphrase.empty()) options.Set("passphrase", endpoint.passphrase);
    if (!endpoint.stream.empty()) options.Set("streamid", endpoint.stream);
    if (endpoint.key_bytes != 0) options.Set("pbkeylen", endpoint.key_bytes);
    if (endpoint.latency != Micros(0)) options.Set("latency", endpoint.latency.count());
    return "srt" + place;
  }
  options.Set("protocol_whitelist", "rtmp,tcp");
  options.Set("tcp_nodelay", 1);
  // Also ends a handshake with a peer that says nothing.
  options.Set("rw_timeout", kLongestSilence.count());
  if (endpoint.listens) {
    options.Set("rtmp_listen", 1);
    return absl::StrCat("rtmp", place, "/", endpoint.application, "/", endpoint.stream);
  }
  options.Set("rtmp_app", endpoint.application);
  options.Set("rtmp_playpath", endpoint.stream);
  options.Set("rtmp_tcurl", absl::StrCat(endpoint.origin, "/", endpoint.application));
  return "rtmp" + place;
}

// One connection, on which every wait ends at a deadline or when `abandoned` says so.
class Wire {
 public:
  Wire(const Endpoint& endpoint, std::function<bool()> abandoned)
      : endpoint_(endpoint), abandoned_(std::move(abandoned)) {}
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire() {
    Allow(seconds(1));
    // A peer that has gone cannot be told goodbye.
    avio_closep(&io_);
  }

  // Returns libav's result.
  int Open(int flags, Micros deadline) {
    deadline_ = deadline;
    Options options;
    const std::string url = Configure(endpoint_, options);
    const AVIOInterruptCB interrupt{
        [](void* self) { return static_cast<Wire*>(self)->ShouldStop() ? 1 : 0; }, this};
    return avio_open2(&io_, url.c_str(), flags, &interrupt, options.address());
  }

  void Allow(Micros time) { deadline_ = SteadyMicros() + time; }
  AVIOContext* io() const { return io_; }

 private:
  bool ShouldStop() const { return abandoned_() || SteadyMicros() > deadline_; }

  const Endpoint& endpoint_;
  std::function<bool()> abandoned_;
  Micros deadline_{0};
  AVIOContext* io_ = nullptr;
};

absl::Status Unreachable(const Endpoint& endpoint, int result) {
  const bool srt = endpoint.protocol == Protocol::kSrt;
  return CheckAv(result == AVERROR_EXIT ? AVERROR(ETIMEDOUT) : result,
                 absl::StrCat("cannot connect to ", endpoint.origin,
                              srt ? " (is it listening, with the same passphrase?)" : ""),
                 kRemoteUnavailable);
}

// However a connection breaks, it has simply ended.
class NetworkBytes final : public ByteSource {
 public:
  NetworkBytes(std::unique_ptr<Wire> wire, Micros first_wait, Micros silence,
               std::optional<Micros>& last_heard)
      : wire_(std::move(wire)), wait_(first_wait), silence_(silence), last_heard_(last_heard) {}

  std::optional<int64_t> size() const override { return std::nullopt; }

  absl::StatusOr<size_t> Read(int64_t /*offset*/, std::span<uint8_t> buffer) override {
    if (!wire_) return 0;
    wire_->Allow(std::exchange(wait_, silence_));
    const int count =
        avio_read_partial(wire_->io(), buffer.data(), static_cast<int>(buffer.size()));
    if (count <= 0) {
      wire_.reset();
      return 0;
    }
    last_heard_ = SteadyMicros();
    return count;
  }

 private:
  std::unique_ptr<Wire> wire_;
  Micros wait_;
  Micros silence_;
  std::optional<Micros>& last_heard_;
};

class NetworkSource final : public LiveSource {
 public:
  NetworkSource(Endpoint endpoint, Micros reconnect_timeout, Monitor& monitor)
      : endpoint_(std::move(endpoint)), reconnect_timeout_(reconnect_timeout), monitor_(monitor) {
    av_log_set_callback(WatchLog);
  }

  Delivery delivery() const override {
    return endpoint_.protocol == Protocol::kRtmp ? Delivery::kStreamed : Delivery::kBroadcast;
  }
  bool reconnects() const override { return true; }

  void Forget() override {
    last_heard_ = heard_before_;
    if (!endpoint_.listens) std::this_thread::sleep_for(kRetryPause);
  }

  absl::StatusOr<std::unique_ptr<ByteSource>> Connect() override {
    constexpr Micros kForEver = std::chrono::hours(24 * 365 * 100);
    const Micros deadline = last_heard_         ? *last_heard_ + reconnect_timeout_
                            : endpoint_.listens ? SteadyMicros() + kForEver
                                                : began_ + kFirstContactTime;
    heard_before_ = last_heard_;
    int result = AVERROR_EOF;
    for (; !IsAbandoned() && SteadyMicros() < deadline; std::this_thread::sleep_for(kRetryPause)) {
      auto wire = std::make_unique<Wire>(endpoint_, [this] { return IsAbandoned(); });
      saw_wrong_key = false;
      result = wire->Open(AVIO_FLAG_READ, deadline);
      if (result >= 0 && (!saw_wrong_key || endpoint_.stream.empty())) {
        return Adopt(std::move(wire), deadline);
      }
      if (result < 0 && !last_heard_ && CannotListen(result)) {
        return CheckAv(result, "cannot listen on " + endpoint_.origin, kInvalidSpec);
      }
    }
    if (last_heard_ || IsAbandoned()) return nullptr;
    return Unreachable(endpoint_, result < 0 ? result : AVERROR_EOF);
  }

 private:
  bool IsAbandoned() const { return finished() || !monitor_.Step().ok(); }

  // As opposed to a sender whose handshake has failed.
  bool CannotListen(int result) const {
    return endpoint_.listens &&
           (endpoint_.protocol == Protocol::kUdp || result == AVERROR(EADDRINUSE) ||
            result == AVERROR(EADDRNOTAVAIL) || result == AVERROR(EACCES) ||
            result == AVERROR(EAFNOSUPPORT) || result == AVERROR_PROTOCOL_NOT_FOUND);
  }

  std::unique_ptr<ByteSource> Adopt(std::unique_ptr<Wire> wire, Micros deadline) {
    if (endpoint_.protocol != Protocol::kUdp) {
      return std::make_unique<NetworkBytes>(std::move(wire), kLongestSilence, kLongestSilence,
                                            last_heard_);
    }
    // The first datagram is the connection, and only silence tells of its end.
    return std::make_unique<NetworkBytes>(
        std::move(wire), deadline - SteadyMicros(),
        std::clamp<Micros>(reconnect_timeout_, seconds(1), kLongestSilence), last_heard_);
  }

  Endpoint endpoint_;
  Micros reconnect_timeout_;
  Monitor& monitor_;
  Micros began_ = SteadyMicros();
  std::optional<Micros> last_heard_;
  // Without the last connection.
  std::optional<Micros> heard_before_;
};

class PushSink final : public ByteSink {
 public:
  PushSink(std::unique_ptr<Wire> wire, const Endpoint& endpoint)
      : wire_(std::move(wire)), endpoint_(endpoint) {}

  // SRT's receiver plays a fixed time late, and discards what it holds when the sender closes.
  ~PushSink() override {
    if (endpoint_.protocol != Protocol::kSrt || wire_->io()->error < 0) return;
    std::this_thread::sleep_for(std::max(endpoint_.latency, kUsualSrtLatency) + milliseconds(500));
  }

  bool seekable() const override { return false; }

  absl::Status Write(int64_t /*offset*/, std::span<const uint8_t> bytes) override {
    wire_->Allow(kLongestSilence);
    avio_write(wire_->io(), bytes.data(), static_cast<int>(bytes.size()));
    avio_flush(wire_->io());
    const int result = wire_->io()->error;
    return CheckAv(result == AVERROR_EXIT ? AVERROR(ETIMEDOUT) : result,
                   absl::StrCat("the connection to ", endpoint_.origin, " broke"),
                   kRemoteUnavailable);
  }

  absl::StatusOr<std::unique_ptr<ByteSource>> Reread() override {
    return Error(kInternal, "a pushed stream cannot be read back");
  }

 private:
  std::unique_ptr<Wire> wire_;
  const Endpoint& endpoint_;
};

class PushDestination final : public Destination {
 public:
  PushDestination(Endpoint endpoint, Monitor& monitor)
      : endpoint_(std::move(endpoint)), monitor_(monitor) {}

  absl::StatusOr<std::unique_ptr<ByteSink>> Create(const std::string& /*name*/) override {
    const Micros deadline = SteadyMicros() + kFirstContactTime;
    for (;; std::this_thread::sleep_for(kRetryPause)) {
      RETURN_IF_ERROR(monitor_.Step());
      auto wire = std::make_unique<Wire>(endpoint_, [this] { return !monitor_.Step().ok(); });
      const int result = wire->Open(AVIO_FLAG_WRITE, deadline);
      if (result >= 0) return std::make_unique<PushSink>(std::move(wire), endpoint_);
      if (SteadyMicros() + kRetryPause >= deadline) return Unreachable(endpoint_, result);
    }
  }

  absl::Status Replace(const std::string& /*name*/, std::span<const uint8_t> /*bytes*/) override {
    return OneFileOnly();
  }
  absl::Status Remove(const std::string& /*name*/) override { return OneFileOnly(); }

 private:
  static absl::Status OneFileOnly() { return Error(kInternal, "a push takes a single stream"); }

  Endpoint endpoint_;
  Monitor& monitor_;
};

}  // namespace

std::unique_ptr<LiveSource> MakeNetworkSource(Endpoint endpoint, Micros reconnect_timeout,
                                              Monitor& monitor) {
  return std::make_unique<NetworkSource>(std::move(endpoint), reconnect_timeout, monitor);
}

std::unique_ptr<Destination> MakePushDestination(Endpoint endpoint, Monitor& monitor) {
  return std::make_unique<PushDestination>(std::move(endpoint), monitor);
}

}  // namespace transcoded
