#include "codec/channel/push_destination.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/channel/dial.h"

namespace transcoded::channel {
namespace {

class PushSink final : public media::ByteSink {
 public:
  PushSink(std::unique_ptr<Transport> transport, const Endpoint& endpoint)
      : transport_(std::move(transport)), endpoint_(endpoint) {}

  bool seekable() const override { return false; }

  absl::Status Write(int64_t /*offset*/, std::span<const uint8_t> bytes) override {
    transport_->Allow(kLongestSilence);
    const int result = transport_->Write(bytes);
    return media::CheckAv(result == AVERROR_EXIT ? AVERROR(ETIMEDOUT) : result,
                          absl::StrCat("the connection to ", endpoint_.origin, " broke"),
                          kRemoteUnavailable);
  }

  absl::StatusOr<std::unique_ptr<media::ByteSource>> Reread() override {
    return Error(kInternal, "a pushed stream cannot be read back");
  }

 private:
  std::unique_ptr<Transport> transport_;
  const Endpoint& endpoint_;
};

class PushDestination final : public media::Destination {
 public:
  PushDestination(Endpoint endpoint, Micros patience, media::ProgressTracker& tracker)
      : endpoint_(std::move(endpoint)), patience_(patience), tracker_(tracker) {}

  absl::StatusOr<std::unique_ptr<media::ByteSink>> Create(const std::string& /*name*/) override {
    const Micros deadline = SteadyMicros() + patience_;
    for (;; std::this_thread::sleep_for(kRetryPause)) {
      RETURN_IF_ERROR(tracker_.Step());
      auto transport = Dial(endpoint_, Transport::Direction::kSend,
                            patience_ > Micros(0) ? deadline : SteadyMicros() + kLongestSilence,
                            [this] { return !tracker_.Step().ok(); });
      if (transport.ok()) return std::make_unique<PushSink>(*std::move(transport), endpoint_);
      if (!Is(transport.status(), kRemoteUnavailable) || SteadyMicros() + kRetryPause >= deadline) {
        return transport.status();
      }
    }
  }

  absl::Status Replace(const std::string& /*name*/, std::span<const uint8_t> /*bytes*/) override {
    return OneFileOnly();
  }
  absl::Status Remove(const std::string& /*name*/) override { return OneFileOnly(); }

 private:
  static absl::Status OneFileOnly() { return Error(kInternal, "a push takes a single stream"); }

  Endpoint endpoint_;
  Micros patience_;
  media::ProgressTracker& tracker_;
};

}  // namespace

std::unique_ptr<media::Destination> MakePushDestination(Endpoint endpoint, Micros patience,
                                                        media::ProgressTracker& tracker) {
  return std::make_unique<PushDestination>(std::move(endpoint), patience, tracker);
}

}  // namespace transcoded::channel
