#include "codec/live/inbox.h"

namespace transcoded {
namespace {

constexpr size_t kMostBytes = 64 << 20;
// Counted for each arrival, so that tiny ones are bounded too.
constexpr size_t kOverheadBytes = 1024;
// Far enough for Pace to see how fast a source is, however slowly it is transcoded.
constexpr Micros kReadAhead = std::chrono::seconds(10);

size_t CostOf(const Arrival& arrival) {
  return kOverheadBytes + (arrival.packet ? arrival.packet->size : 0);
}

}  // namespace

absl::Status Inbox::Put(Arrival arrival) {
  std::unique_lock lock(mutex_);
  arrival.arrived = SteadyMicros();
  if (arrival.kind == Arrival::Kind::kPicture) {
    pace_.Note(arrival.time, arrival.arrived - waiting_since_.value_or(arrival.arrived),
               arrival.arrived);
    waiting_since_ = arrival.arrived;
  }
  // Whoever takes arrivals closes the inbox when it gives up.
  room_.wait(lock, [&] { return closed_ || HasRoomFor(arrival); });
  if (closed_) return Error(kCancelled, "the channel has ended");
  if (waiting_since_) *waiting_since_ += SteadyMicros() - arrival.arrived;
  bytes_ += CostOf(arrival);
  arrivals_.push_back(std::move(arrival));
  if (arrivals_.size() == 1) wake_();
  return absl::OkStatus();
}

std::optional<Arrival> Inbox::Take() {
  const std::scoped_lock lock(mutex_);
  if (arrivals_.empty()) return std::nullopt;
  Arrival arrival = std::move(arrivals_.front());
  arrivals_.pop_front();
  bytes_ -= CostOf(arrival);
  room_.notify_one();
  return arrival;
}

void Inbox::Close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  room_.notify_one();
}

bool Inbox::real_time() const {
  const std::scoped_lock lock(mutex_);
  return IsRealTime();
}

bool Inbox::IsRealTime() const {
  return delivery_ == Delivery::kBroadcast ||
         (delivery_ == Delivery::kStreamed && pace_.real_time());
}

bool Inbox::HasRoomFor(const Arrival& arrival) const {
  const auto oldest = std::find_if(arrivals_.begin(), arrivals_.end(),
                                   [](const Arrival& other) { return other.packet != nullptr; });
  return bytes_ < kMostBytes &&
         (IsRealTime() || oldest == arrivals_.end() || arrival.time - oldest->time < kReadAhead);
}

}  // namespace transcoded
