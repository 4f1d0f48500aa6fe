#include "codec/media/reordered_clock.h"

#include <algorithm>

namespace transcoded::media {
namespace {

// No picture is stored further ahead of its place than 16 frames, each of which may be two fields.
constexpr size_t kMostWaiting = 33;
// Beyond this a delay is garbage, and arithmetic on it could overflow.
constexpr int64_t kLongestDelay = int64_t{1} << 52;

}  // namespace

void ReorderedClock::Add(PacketPtr packet) {
  const int64_t stated_dts = packet->dts;
  const int64_t dts = packet->dts = clock_.PlaceInOrder(stated_dts);
  const bool both = packet->pts != AV_NOPTS_VALUE && stated_dts != AV_NOPTS_VALUE;
  const int64_t delay =
      both ? av_clip64(av_sat_sub64(packet->pts, stated_dts), 0, kLongestDelay) : 0;
  Waiting& added = waiting_.emplace_back(Waiting{std::move(packet), delay});
  const int64_t longest_pause = ToTicks(kLongestPause, time_base_);
  if (delay < longest_pause) Place(added, dts + delay);
  for (Waiting& waiting : waiting_) {
    if (waiting.placed || stated_dts == AV_NOPTS_VALUE) continue;
    const int64_t ahead = av_sat_sub64(waiting.packet->pts, stated_dts);
    if (ahead > -longest_pause && ahead < longest_pause) Place(waiting, dts + ahead);
  }
  if (waiting_.size() > kMostWaiting) PlaceUnreached(waiting_.front());
}

void ReorderedClock::End() {
  for (Waiting& waiting : waiting_) PlaceUnreached(waiting);
}

PacketPtr ReorderedClock::Take() {
  if (waiting_.empty() || !waiting_.front().placed) return nullptr;
  PacketPtr packet = std::move(waiting_.front().packet);
  waiting_.pop_front();
  return packet;
}

void ReorderedClock::Place(Waiting& waiting, int64_t pts) {
  AVPacket& packet = *waiting.packet;
  packet.pts = std::max(pts, packet.dts);
  packet.duration = clock_.CredibleDuration(packet.pts, packet.duration);
  waiting.placed = true;
}

// The DTS have not come near its PTS, which is believed if the rest of the input goes that far.
void ReorderedClock::PlaceUnreached(Waiting& waiting) {
  if (waiting.placed) return;
  const int64_t dts = waiting.packet->dts;
  const Micros furthest =
      std::max({timeline_.frontier, timeline_.witnessed, timeline_.stated_end}).value_or(Micros(0));
  const bool credible = dts + waiting.delay < ToTicks(furthest + kLongestPause, time_base_);
  Place(waiting,
        dts + (credible ? waiting.delay
                        : std::min(waiting.delay, 2 * ToTicks(kLongestPause, time_base_))));
}

}  // namespace transcoded::media
