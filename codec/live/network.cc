#include "codec/live/network.h"

#include <algorithm>
#include <cerrno>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/live/wire.h"

namespace transcoded {
namespace {

using Protocol = Endpoint::Protocol;
using std::chrono::milliseconds;
using std::chrono::seconds;

// For a server that has never answered, which may only be starting.
constexpr Micros kFirstContactTime = seconds(10);
constexpr Micros kRetryPause = milliseconds(200);

absl::StatusOr<std::unique_ptr<Wire>> MakeWire(const Endpoint& endpoint,
                                               std::function<bool()> abandoned) {
  if (endpoint.protocol == Protocol::kSrt) return MakeSrtWire(endpoint, std::move(abandoned));
  return MakeLibavWire(endpoint, std::move(abandoned));
}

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
    const int count = wire_->Read(buffer);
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
  NetworkSource(Endpoint endpoint, Micros reconnect_timeout, ProgressTracker& tracker)
      : endpoint_(std::move(endpoint)), reconnect_timeout_(reconnect_timeout), tracker_(tracker) {}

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
      ASSIGN_OR_RETURN(auto wire, MakeWire(endpoint_, [this] { return IsAbandoned(); }));
      wire->AllowUntil(deadline);
      result = wire->Open(Wire::Direction::kReceive);
      if (result >= 0) return Adopt(std::move(wire), deadline);
      if (!last_heard_ && CannotListen(result)) {
        return CheckAv(result, "cannot listen on " + endpoint_.origin, kInvalidSpec);
      }
    }
    if (last_heard_ || IsAbandoned()) return nullptr;
    return Unreachable(endpoint_, result);
  }

 private:
  bool IsAbandoned() const { return finished() || !tracker_.Step().ok(); }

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
  ProgressTracker& tracker_;
  Micros began_ = SteadyMicros();
  std::optional<Micros> last_heard_;
  // Without the last connection.
  std::optional<Micros> heard_before_;
};

class PushSink final : public ByteSink {
 public:
  PushSink(std::unique_ptr<Wire> wire, const Endpoint& endpoint)
      : wire_(std::move(wire)), endpoint_(endpoint) {}

  bool seekable() const override { return false; }

  absl::Status Write(int64_t /*offset*/, std::span<const uint8_t> bytes) override {
    wire_->Allow(kLongestSilence);
    const int result = wire_->Write(bytes);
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
  PushDestination(Endpoint endpoint, ProgressTracker& tracker)
      : endpoint_(std::move(endpoint)), tracker_(tracker) {}

  absl::StatusOr<std::unique_ptr<ByteSink>> Create(const std::string& /*name*/) override {
    const Micros deadline = SteadyMicros() + kFirstContactTime;
    for (;; std::this_thread::sleep_for(kRetryPause)) {
      RETURN_IF_ERROR(tracker_.Step());
      ASSIGN_OR_RETURN(auto wire, MakeWire(endpoint_, [this] { return !tracker_.Step().ok(); }));
      wire->AllowUntil(deadline);
      const int result = wire->Open(Wire::Direction::kSend);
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
  ProgressTracker& tracker_;
};

}  // namespace

std::unique_ptr<LiveSource> MakeNetworkSource(Endpoint endpoint, Micros reconnect_timeout,
                                              ProgressTracker& tracker) {
  return std::make_unique<NetworkSource>(std::move(endpoint), reconnect_timeout, tracker);
}

std::unique_ptr<Destination> MakePushDestination(Endpoint endpoint, ProgressTracker& tracker) {
  return std::make_unique<PushDestination>(std::move(endpoint), tracker);
}

}  // namespace transcoded
