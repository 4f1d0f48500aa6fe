#include "codec/channel/ingest_queue.h"

namespace transcoded::channel {
namespace {

constexpr size_t kMostBytes = 64 << 20;
// Counted for each item, so that tiny ones are bounded too.
constexpr size_t kOverheadBytes = 1024;
// Far enough for the detector to see how fast a source is, however slowly it is transcoded.
constexpr Micros kReadAhead = std::chrono::seconds(10);

size_t CostOf(const IngestItem& item) {
  return kOverheadBytes + (item.packet ? item.packet->size : 0);
}

}  // namespace

absl::Status IngestQueue::Put(IngestItem item) {
  MutexLock lock(mutex_);
  item.arrived = SteadyMicros();
  if (item.kind == IngestItem::Kind::kPicture) {
    detector_.Note(item.time, item.arrived - waiting_since_.value_or(item.arrived), item.arrived);
    waiting_since_ = item.arrived;
  }
  // Whoever takes items closes the ingest queue when it gives up.
  room_.wait(lock, [&]() REQUIRES(mutex_) { return closed_ || HasRoomFor(item); });
  if (closed_) return Error(kCancelled, "the channel has ended");
  if (waiting_since_) *waiting_since_ += SteadyMicros() - item.arrived;
  bytes_ += CostOf(item);
  items_.push_back(std::move(item));
  if (items_.size() == 1) wake_();
  return absl::OkStatus();
}

std::optional<IngestItem> IngestQueue::Take() {
  const MutexLock lock(mutex_);
  if (items_.empty()) return std::nullopt;
  IngestItem item = std::move(items_.front());
  items_.pop_front();
  bytes_ -= CostOf(item);
  room_.notify_one();
  return item;
}

void IngestQueue::Close() {
  const MutexLock lock(mutex_);
  closed_ = true;
  room_.notify_one();
}

bool IngestQueue::real_time() const {
  const MutexLock lock(mutex_);
  return IsRealTime();
}

bool IngestQueue::IsRealTime() const {
  return delivery_ == Delivery::kBroadcast ||
         (delivery_ == Delivery::kStreamed && detector_.real_time());
}

bool IngestQueue::HasRoomFor(const IngestItem& item) const {
  const auto oldest = std::find_if(items_.begin(), items_.end(),
                                   [](const IngestItem& other) { return other.packet != nullptr; });
  return bytes_ < kMostBytes &&
         (IsRealTime() || oldest == items_.end() || item.time - oldest->time < kReadAhead);
}

}  // namespace transcoded::channel
