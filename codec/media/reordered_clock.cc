#include "codec/media/reordered_clock.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace transcoded::media {
namespace {

// No picture is stored further ahead of its place than 16 frames, each of which may be two fields.
constexpr size_t kMostWaiting = 33;

}  // namespace

ReorderedClock::ReorderedClock(Timeline& timeline, AVRational time_base, int64_t usual_step)
    : timeline_(timeline),
      usual_step_(std::max<int64_t>(usual_step, 1)),
      longest_pause_(ToTicks(kLongestPause, time_base)),
      clock_(timeline, time_base, usual_step) {}

void ReorderedClock::Add(PacketPtr packet) {
  // No other track can confirm the steps that the DTS take before the first picture is shown.
  if (added_ == 0) clock_.TrustPausesUntil(packet->pts);
  if (++added_ == kMostWaiting) clock_.TrustPausesUntil(INT64_MIN);
  const int64_t stated_dts = packet->dts;
  const int64_t dts = packet->dts = clock_.PlaceInOrder(stated_dts);
  const bool both = packet->pts != AV_NOPTS_VALUE && stated_dts != AV_NOPTS_VALUE;
  const int64_t delay =
      both ? av_clip64(av_sat_sub64(packet->pts, stated_dts), 0, kLargestStamp) : 0;
  Waiting& added = waiting_.emplace_back(Waiting{std::move(packet), delay});
  if (delay < longest_pause_) Place(added, dts + delay);
  for (Waiting& waiting : waiting_) {
    if (waiting.placed || stated_dts == AV_NOPTS_VALUE) continue;
    const int64_t ahead = av_sat_sub64(waiting.packet->pts, stated_dts);
    if (ahead > -longest_pause_ && ahead < longest_pause_) Place(waiting, dts + ahead);
  }
  if (waiting_.size() > kMostWaiting && !waiting_.front().placed) PlaceOverdue(waiting_.front());
}

// Unless all the DTS are that early, its PTS is corrupt.
void ReorderedClock::PlaceOverdue(Waiting& waiting) {
  AVPacket& packet = *waiting.packet;
  dts_are_early_ = dts_are_early_ || !latest_;
  if (dts_are_early_ && waiting_.back().delay >= longest_pause_)
    return Place(waiting, packet.dts + waiting.delay);
  ++timeline_.leaps;
  packet.pts = AV_NOPTS_VALUE;
  Place(waiting, packet.dts);
}

void ReorderedClock::End() {
  std::vector<Waiting*> unplaced;
  for (Waiting& waiting : waiting_) {
    if (!waiting.placed) unplaced.push_back(&waiting);
  }
  std::ranges::sort(unplaced, {}, [](const Waiting* waiting) { return waiting->packet->pts; });
  for (Waiting* waiting : unplaced) Place(*waiting, TimeAtEnd(*waiting));
}

// No DTS will reach the step now, so the clock is given the PTS.
int64_t ReorderedClock::TimeAtEnd(const Waiting& waiting) {
  const AVPacket& packet = *waiting.packet;
  if (!latest_) return packet.dts + waiting.delay;
  const int64_t step = av_sat_sub64(packet.pts, latest_->stated);
  if (step > -longest_pause_ && step < longest_pause_) return latest_->placed + step;
  return std::max(clock_.PlaceInOrder(packet.pts), latest_->placed + usual_step_);
}

PacketPtr ReorderedClock::Take() {
  if (waiting_.empty() || !waiting_.front().placed) return nullptr;
  PacketPtr packet = std::move(waiting_.front().packet);
  waiting_.pop_front();
  return packet;
}

void ReorderedClock::Place(Waiting& waiting, int64_t pts) {
  AVPacket& packet = *waiting.packet;
  pts = std::max(pts, packet.dts);
  if (packet.pts != AV_NOPTS_VALUE && (!latest_ || pts > latest_->placed))
    latest_ = {packet.pts, pts};
  packet.pts = pts;
  packet.duration = clock_.CredibleDuration(pts, packet.duration);
  waiting.placed = true;
}

}  // namespace transcoded::media
