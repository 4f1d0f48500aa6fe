#include "server/gateway/refusal_log.h"

#include <algorithm>
#include <string>

#include "transcode/worker/gateway.pb.h"

namespace transcoded::gateway {
namespace {

constexpr Seconds kRefusalInterval = 10;
constexpr int kRefusalBurst = 10;

}  // namespace

void RefusalLog::Add(absl::string_view address, absl::string_view why) {
  const MutexLock lock(mutex_);
  const Seconds now = SteadyNow();
  if (spent_until_ > now + (kRefusalBurst - 1) * kRefusalInterval) {
    ++unreported_;
    return;
  }
  spent_until_ = std::max(spent_until_, now) + kRefusalInterval;
  transcode::worker::GatewayEvent event;
  event.mutable_refusal()->set_address(std::string(address));
  event.mutable_refusal()->set_why(std::string(why));
  event.mutable_refusal()->set_unreported(unreported_);
  unreported_ = daemon_.Send(event, {}, absl::ZeroDuration()).ok() ? 0 : unreported_ + 1;
}

}  // namespace transcoded::gateway
