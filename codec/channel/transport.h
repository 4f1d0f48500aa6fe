#pragma once

#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "codec/channel/endpoint.h"
#include "codec/channel/real_time_detector.h"
#include "codec/media/ffmpeg.h"

namespace transcoded::channel {

// One connection, on which every wait ends at a deadline or when `abandoned` says so. Failures are
// libav's codes, and AVERROR_EXIT is a wait that was ended. Used by one thread at a time.
class Transport {
 public:
  Transport(Endpoint endpoint, std::function<bool()> abandoned)
      : endpoint_(std::move(endpoint)), abandoned_(std::move(abandoned)) {}
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  enum class Direction { kReceive, kSend };
  virtual int Open(Direction direction) = 0;
  // Returns the number of bytes, which is positive unless the connection has ended.
  virtual int Read(std::span<uint8_t> buffer) = 0;
  virtual int Write(media::Bytes bytes) = 0;

  void AllowUntil(Micros deadline) { deadline_ = deadline; }
  void Allow(Micros time) { AllowUntil(SteadyMicros() + time); }

 protected:
  const Endpoint& endpoint() const { return endpoint_; }
  bool IsAbandoned() const { return abandoned_(); }
  bool ShouldStop() const { return IsAbandoned() || SteadyMicros() > deadline_; }

 private:
  Endpoint endpoint_;
  std::function<bool()> abandoned_;
  Micros deadline_{0};
};

// A peer that neither sends nor takes anything for so long has gone.
inline constexpr Micros kLongestSilence = std::chrono::seconds(5);
// For a server that has never answered, which may only be starting.
inline constexpr Micros kFirstContactTime = std::chrono::seconds(10);
inline constexpr Micros kForEver = std::chrono::hours(24 * 365 * 100);
inline constexpr Micros kRetryPause = std::chrono::milliseconds(200);

// The gateway's for an RTMP or SRT listener, and otherwise one of the two below.
absl::StatusOr<std::unique_ptr<Transport>> MakeTransport(const Endpoint& endpoint,
                                                         std::function<bool()> abandoned);

// RTMP, RTMPS and UDP through libavformat, which is allowed the one protocol and the one host.
std::unique_ptr<Transport> MakeLibavTransport(const Endpoint& endpoint,
                                              std::function<bool()> abandoned);

// SRT through the host's libsrt. Fails if that is not installed.
absl::StatusOr<std::unique_ptr<Transport>> MakeSrtTransport(const Endpoint& endpoint,
                                                            std::function<bool()> abandoned);

}  // namespace transcoded::channel
