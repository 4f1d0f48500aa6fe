#include "server/common/remote/range_reader.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "base/thread.h"
#include "server/common/remote/attempts.h"

namespace transcoded::remote {
namespace {

constexpr int64_t kFirstLength = 256 << 10;
constexpr int64_t kLongestLength = 4 << 20;
constexpr int64_t kKeptBytes = 5 * kLongestLength;
constexpr size_t kKeptRanges = 32;

}  // namespace

RangeReader::RangeReader(RemoteInput input, Interrupt interrupt, RenewUrl renew)
    : input_(std::move(input)),
      renew_(std::move(renew)),
      url_(input_.url),
      client_(input_.network, std::move(interrupt)),
      ahead_client_(input_.network, [this] {
        return closing_ ? Error(kCancelled, "the input was closed") : absl::OkStatus();
      }) {}

absl::StatusOr<size_t> RangeReader::Read(int64_t offset, std::span<uint8_t> buffer) {
  RETURN_IF_ERROR(broken_);
  if (offset >= size()) return 0;
  broken_ = WhileDoing("cannot read " + input_.label, FetchRenewing(offset));
  RETURN_IF_ERROR(broken_);
  const Range& range = kept_.front();
  // Only a range that continues another is longer than the first.
  if (range.length > kFirstLength) FetchAhead(range.end());
  return range.bytes.copy(reinterpret_cast<char*>(buffer.data()), buffer.size(),
                          offset - range.offset);
}

// A signature lasts no longer than the credentials that made it.
absl::Status RangeReader::FetchRenewing(int64_t offset) {
  absl::Status status = BringToFront(offset);
  // The second renewal allows for keys that are being replaced at this very moment.
  for (const double pause : {0.0, 3.0}) {
    if (!input_.renewable || !Is(status, kRemoteDenied)) break;
    RETURN_IF_ERROR(Pause(client_.interrupt(), pause));
    ASSIGN_OR_RETURN(const std::string url, renew_());
    ASSIGN_OR_RETURN(url_, UrlParts::Parse(url));
    status = BringToFront(offset);
  }
  return status;
}

absl::Status RangeReader::BringToFront(int64_t offset) {
  RETURN_IF_ERROR(CollectAhead(offset));
  if (const auto found = Find(offset); found != kept_.end()) {
    kept_.splice(kept_.begin(), kept_, found);
    return absl::OkStatus();
  }
  Range range = PlanRange(offset);
  ASSIGN_OR_RETURN(range.bytes, DownloadRange(client_, url_, input_.version, offset, range.length));
  Keep(std::move(range));
  return absl::OkStatus();
}

// Waits for the range that is on its way only if that holds `wanted`.
absl::Status RangeReader::CollectAhead(int64_t wanted) {
  if (!ahead_bytes_.valid()) return absl::OkStatus();
  const std::chrono::milliseconds wait(ahead_.Holds(wanted) ? 50 : 0);
  while (ahead_bytes_.wait_for(wait) != std::future_status::ready) {
    if (!ahead_.Holds(wanted)) return absl::OkStatus();
    RETURN_IF_ERROR(client_.interrupt()());
  }
  absl::StatusOr<std::string> bytes = ahead_bytes_.get();
  // It may have been asked for at a URL that has been replaced since.
  if (Is(bytes.status(), kRemoteDenied)) return absl::OkStatus();
  ASSIGN_OR_RETURN(ahead_.bytes, std::move(bytes));
  Keep(std::exchange(ahead_, {}));
  return absl::OkStatus();
}

void RangeReader::FetchAhead(int64_t offset) {
  if (ahead_bytes_.valid() || offset >= size() || Find(offset) != kept_.end()) return;
  ahead_ = PlanRange(offset);
  auto started = StartAsync([this, url = url_, offset, length = ahead_.length] {
    return DownloadRange(ahead_client_, url, input_.version, offset, length);
  });
  // Without a thread, the range is fetched when it is wanted.
  if (started.ok()) ahead_bytes_ = *std::move(started);
}

RangeReader::Range RangeReader::PlanRange(int64_t offset) const {
  int64_t length = kFirstLength;
  int64_t limit = size();
  for (const Range& other : kept_) {
    // A demuxer that skips another track's packets is still reading in order.
    const bool continues = offset >= other.end() && offset < other.end() + other.length;
    if (continues) length = std::clamp(2 * other.length, length, kLongestLength);
    if (other.offset > offset) limit = std::min(limit, other.offset);
  }
  return {offset, std::min(length, limit - offset)};
}

std::list<RangeReader::Range>::const_iterator RangeReader::Find(int64_t offset) const {
  return std::find_if(kept_.begin(), kept_.end(),
                      [offset](const Range& range) { return range.Holds(offset); });
}

void RangeReader::Keep(Range range) {
  kept_.push_front(std::move(range));
  int64_t bytes = 0;
  size_t count = 0;
  kept_.remove_if([&](const Range& kept) {
    return (bytes += kept.length) > kKeptBytes || ++count > kKeptRanges;
  });
}

}  // namespace transcoded::remote
