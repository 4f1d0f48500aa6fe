#include "codec/channel/network_source.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/channel/dial.h"
#include "codec/channel/gateway_transport.h"
#include "codec/channel/pulled_source.h"

namespace transcoded::channel {
namespace {

using Protocol = Endpoint::Protocol;
using std::chrono::seconds;

Delivery DeliveryOf(const Endpoint& endpoint) {
  return endpoint.protocol == Protocol::kRtmp ? Delivery::kStreamed : Delivery::kBroadcast;
}

class ServerBytes final : public media::ByteSource {
 public:
  ServerBytes(std::unique_ptr<Transport> transport, const std::string& origin)
      : transport_(std::move(transport)), origin_(origin) {}

  std::optional<int64_t> size() const override { return std::nullopt; }

  absl::StatusOr<size_t> Read(int64_t /*offset*/, std::span<uint8_t> buffer) override {
    transport_->Allow(kLongestSilence);
    const int count = transport_->Read(buffer);
    if (count <= 0) return Broken(origin_, count);
    return count;
  }

 private:
  std::unique_ptr<Transport> transport_;
  const std::string& origin_;
};

class ServerPuller final : public Puller {
 public:
  explicit ServerPuller(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  absl::StatusOr<std::unique_ptr<media::ByteSource>> Pull(Micros deadline,
                                                          const Abandoned& abandoned,
                                                          SourceNotes& /*notes*/) override {
    ASSIGN_OR_RETURN(auto transport,
                     Dial(endpoint_, Transport::Direction::kReceive, deadline, abandoned));
    return std::make_unique<ServerBytes>(std::move(transport), endpoint_.origin);
  }

 private:
  Endpoint endpoint_;
};

// However a connection breaks, it has simply ended.
class NetworkBytes final : public media::ByteSource {
 public:
  NetworkBytes(std::unique_ptr<Transport> transport, Micros first_wait, Micros silence,
               std::optional<Micros>& last_heard)
      : transport_(std::move(transport)),
        wait_(first_wait),
        silence_(silence),
        last_heard_(last_heard) {}

  std::optional<int64_t> size() const override { return std::nullopt; }

  absl::StatusOr<size_t> Read(int64_t /*offset*/, std::span<uint8_t> buffer) override {
    if (!transport_) return 0;
    transport_->Allow(std::exchange(wait_, silence_));
    const int count = transport_->Read(buffer);
    if (count <= 0) {
      transport_.reset();
      return 0;
    }
    last_heard_ = SteadyMicros();
    return count;
  }

 private:
  std::unique_ptr<Transport> transport_;
  Micros wait_;
  Micros silence_;
  std::optional<Micros>& last_heard_;
};

class ListeningSource final : public LiveSource {
 public:
  ListeningSource(Endpoint endpoint, std::optional<Micros> reconnect_timeout,
                  media::ProgressTracker& tracker)
      : endpoint_(std::move(endpoint)),
        reconnect_timeout_(reconnect_timeout.value_or(kForEver)),
        tracker_(tracker) {}

  Delivery delivery() const override { return DeliveryOf(endpoint_); }
  bool reconnects() const override { return true; }

  void Forget() override { last_heard_ = heard_before_; }

  absl::StatusOr<std::unique_ptr<media::ByteSource>> Connect() override {
    const Micros deadline =
        last_heard_ ? *last_heard_ + reconnect_timeout_ : SteadyMicros() + kForEver;
    heard_before_ = last_heard_;
    for (; !IsAbandoned() && SteadyMicros() < deadline; std::this_thread::sleep_for(kRetryPause)) {
      ASSIGN_OR_RETURN(auto transport, MakeTransport(endpoint_, [this] { return IsAbandoned(); }));
      transport->AllowUntil(deadline);
      const int result = transport->Open(Transport::Direction::kReceive);
      if (result >= 0) return Adopt(std::move(transport), deadline);
      if (!last_heard_ && endpoint_.protocol == Protocol::kUdp) {
        return media::CheckAv(result, "cannot listen on " + endpoint_.origin, kInvalidSpec);
      }
    }
    // Even with no time to reconnect, a dead gateway must not pass for a sender that has left.
    if (!IsAbandoned()) RETURN_IF_ERROR(CheckGateway(endpoint_));
    return nullptr;
  }

 private:
  bool IsAbandoned() const { return finished() || !tracker_.Step().ok(); }

  std::unique_ptr<media::ByteSource> Adopt(std::unique_ptr<Transport> transport, Micros deadline) {
    if (endpoint_.protocol != Protocol::kUdp) {
      return std::make_unique<NetworkBytes>(std::move(transport), kLongestSilence, kLongestSilence,
                                            last_heard_);
    }
    // The first datagram is the connection, and only silence tells of its end.
    return std::make_unique<NetworkBytes>(
        std::move(transport), deadline - SteadyMicros(),
        std::clamp<Micros>(reconnect_timeout_, seconds(1), kLongestSilence), last_heard_);
  }

  Endpoint endpoint_;
  Micros reconnect_timeout_;
  media::ProgressTracker& tracker_;
  std::optional<Micros> last_heard_;
  // Without the last connection.
  std::optional<Micros> heard_before_;
};

}  // namespace

std::unique_ptr<LiveSource> MakeNetworkSource(Endpoint endpoint,
                                              std::optional<Micros> reconnect_timeout,
                                              media::ProgressTracker& tracker) {
  if (endpoint.listens) {
    return std::make_unique<ListeningSource>(std::move(endpoint), reconnect_timeout, tracker);
  }
  const Delivery delivery = DeliveryOf(endpoint);
  return MakePulledSource(std::make_unique<ServerPuller>(std::move(endpoint)), delivery,
                          reconnect_timeout, tracker);
}

}  // namespace transcoded::channel
