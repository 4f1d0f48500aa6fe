#include "codec/channel/pulled_source.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace transcoded::channel {
namespace {

constexpr Micros kLongestRetryPause = std::chrono::seconds(2);
// Cameras lock an account after a few wrong passwords in a row.
constexpr Micros kPauseAfterRefusal = std::chrono::seconds(30);

class PulledSource final : public LiveSource {
 public:
  PulledSource(std::unique_ptr<Puller> puller, Delivery delivery,
               std::optional<Micros> reconnect_timeout, media::ProgressTracker& tracker)
      : delivery_(delivery),
        reconnect_timeout_(reconnect_timeout),
        abandoned_([this, &tracker] { return finished() || !tracker.Step().ok(); }),
        puller_(std::move(puller)) {}

  Delivery delivery() const override { return delivery_; }
  bool reconnects() const override { return true; }
  void Forget() override { last_heard_ = heard_before_; }

  absl::StatusOr<std::unique_ptr<media::ByteSource>> Connect() override {
    const Micros deadline = !reconnect_timeout_ ? SteadyMicros() + kForEver
                            : last_heard_       ? *last_heard_ + *reconnect_timeout_
                                                : began_ + kFirstContactTime;
    bool just_heard = std::exchange(heard_before_, last_heard_) != last_heard_;
    if (just_heard) pause_ = Micros(0);
    // That connection may have ended only because the stream changed its format, which is no outage
    // however short the timeout is.
    for (; Pause(deadline) || (just_heard && !abandoned_()); just_heard = false) {
      auto bytes = puller_->Pull(std::min(deadline, SteadyMicros() + kFirstContactTime), abandoned_,
                                 notes());
      if (abandoned_()) break;
      if (bytes.ok() && *bytes) {
        Fail(absl::OkStatus());
        return std::make_unique<Connection>(*std::move(bytes), *this);
      }
      if (bytes.ok() && reconnect_timeout_) return nullptr;
      // An attempt that the deadline cut short says less than the one before.
      if (!failure_.ok() && Is(bytes.status(), kRemoteUnavailable) && SteadyMicros() > deadline)
        break;
      Fail(bytes.ok() ? Error(kRemoteUnavailable, "the stream has ended") : bytes.status());
      if (!refusal_.ok() && reconnect_timeout_ && !last_heard_) return refusal_;
      if (Is(failure_, kRemoteDenied)) pause_ = kPauseAfterRefusal;
    }
    // A source that has gone is over, but one that is there and cannot be had is a failure.
    if (abandoned_() || (last_heard_ && refusal_.ok())) return nullptr;
    if (!refusal_.ok()) return refusal_;
    return failure_.ok() ? Error(kRemoteUnavailable, "the server sends no stream") : failure_;
  }

 private:
  // However it breaks, it has simply ended.
  class Connection final : public media::ByteSource {
   public:
    Connection(std::unique_ptr<media::ByteSource> bytes, PulledSource& source)
        : bytes_(std::move(bytes)), source_(source) {}

    std::optional<int64_t> size() const override { return std::nullopt; }

    absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) override {
      if (!bytes_) return 0;
      const absl::StatusOr<size_t> count = bytes_->Read(offset, buffer);
      if (count.ok() && *count > 0) {
        source_.last_heard_ = SteadyMicros();
        return count;
      }
      bytes_.reset();
      if (!source_.abandoned_()) source_.Fail(count.status());
      return 0;
    }

   private:
    std::unique_ptr<media::ByteSource> bytes_;
    PulledSource& source_;
  };

  void Fail(const absl::Status& failure) {
    failure_ = failure;
    if (!Is(failure, kRemoteUnavailable)) refusal_ = failure;
    SetTrouble(failure);
  }

  // Each is longer than the last. Returns whether there is still time for an attempt.
  bool Pause(Micros deadline) {
    const Micros end = std::min(SteadyMicros() + pause_, deadline);
    pause_ = std::clamp(2 * pause_, kRetryPause, kLongestRetryPause);
    while (!abandoned_() && SteadyMicros() < end) {
      std::this_thread::sleep_for(std::min(end - SteadyMicros(), kRetryPause / 2));
    }
    return !abandoned_() && SteadyMicros() < deadline;
  }

  Delivery delivery_;
  std::optional<Micros> reconnect_timeout_;
  Abandoned abandoned_;
  std::unique_ptr<Puller> puller_;
  Micros began_ = SteadyMicros();
  Micros pause_{0};
  // Since the last connection began: the latest, and the latest that is more than an absence.
  absl::Status failure_;
  absl::Status refusal_;
  std::optional<Micros> last_heard_;
  // Without the last connection.
  std::optional<Micros> heard_before_;
};

}  // namespace

std::unique_ptr<LiveSource> MakePulledSource(std::unique_ptr<Puller> puller, Delivery delivery,
                                             std::optional<Micros> reconnect_timeout,
                                             media::ProgressTracker& tracker) {
  return std::make_unique<PulledSource>(std::move(puller), delivery, reconnect_timeout, tracker);
}

}  // namespace transcoded::channel
