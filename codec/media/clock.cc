#include "codec/media/clock.h"

#include <algorithm>
#include <cstdlib>

namespace transcoded::media {
namespace {

// Tracks that leap together overlap, afterwards, by no more than this.
constexpr Micros kLongestOverlap = std::chrono::seconds(2);
// A track that starts this far from the others is on another clock, not merely late.
constexpr Micros kLatestStart = std::chrono::hours(1);
constexpr Micros kLongestLastPicture = std::chrono::hours(1);
// Matroska counts in these.
constexpr Micros kShortestStep = std::chrono::milliseconds(1);

}  // namespace

void Timeline::Witness(int64_t stamp, AVRational time_base) {
  if (stamp == AV_NOPTS_VALUE) return;
  const Micros time = ToBoundedMicros(stamp, time_base) + offset;
  if (time < std::max(frontier, witnessed).value_or(Micros(0)) + kLongestPause / 2)
    witnessed = std::max(witnessed.value_or(time), time);
}

TrackClock::TrackClock(Timeline& timeline, AVRational time_base, int64_t usual_step)
    : timeline_(timeline),
      time_base_(time_base),
      usual_step_(std::max<int64_t>(usual_step, 1)),
      step_(usual_step_),
      offset_(timeline.offset) {}

int64_t TrackClock::Place(int64_t stamp, int64_t duration) {
  const bool usable = stamp > -kLargestStamp && stamp < kLargestStamp && stamp != last_stamp_;
  int64_t time = 0;
  if (usable) {
    time = last_time_ ? PlaceNext(stamp) : PlaceFirst(stamp);
    last_stamp_ = stamp;
  } else if (last_time_) {
    time = *last_time_ + (last_duration_ > 0 ? last_duration_ : usual_step_);
  } else {
    time = Ticks(timeline_.beginning);
  }
  last_time_ = time;
  last_duration_ = duration;
  const Micros reached = ToMicros(time, time_base_);
  timeline_.frontier = std::max(timeline_.frontier.value_or(reached), reached);
  return time;
}

int64_t TrackClock::PlaceInOrder(int64_t stamp) {
  int64_t time = Place(stamp);
  if (last_in_order_ && time <= *last_in_order_) {
    time = *last_in_order_ + std::max({step_ / 4, Ticks(kShortestStep), int64_t{1}});
  }
  last_in_order_ = time;
  return time;
}

int64_t TrackClock::CredibleDuration(int64_t time, int64_t stated) const {
  if (stated > 0 && stated < Ticks(kLongestPause)) return stated;
  // A screen recording's last picture stays until the input ends.
  const std::optional<Micros>& stated_end = timeline_.stated_end;
  const bool stays_to_the_end =
      stated > 0 && stated < Ticks(kLongestLastPicture) && stated_end &&
      std::abs(time + stated - Ticks(*stated_end)) < Ticks(kLongestOverlap);
  if (!stays_to_the_end) return step_;
  return timeline_.end ? std::clamp<int64_t>(Ticks(*timeline_.end) - time, 1, stated) : stated;
}

int64_t TrackClock::PlaceFirst(int64_t stamp) {
  offset_ = timeline_.offset;
  const int64_t time = stamp + Ticks(offset_);
  if (timeline_.trusts_pauses) return time;
  if (!timeline_.frontier) {
    // The track that comes first may itself be the one on another clock.
    const int64_t beginning = Ticks(timeline_.beginning);
    return beginning >= 0 && time - beginning > Ticks(kLatestStart) ? Leap(stamp, beginning) : time;
  }
  const int64_t frontier = Ticks(*timeline_.frontier);
  return std::abs(time - frontier) > Ticks(kLatestStart) ? Leap(stamp, frontier) : time;
}

int64_t TrackClock::PlaceNext(int64_t stamp) {
  const int64_t last = last_time_.value_or(0);
  const int64_t time = stamp + Ticks(offset_);
  const bool backwards = stamp < last_stamp_.value_or(stamp) - Ticks(kLongestStepBack);
  if (!backwards && time - last < Ticks(kLongestPause)) {
    if (time > last) step_ = time - last;
    return time;
  }
  const int64_t latest =
      Ticks(std::max(timeline_.frontier, timeline_.witnessed).value_or(Micros(0)) + kLongestPause);
  const int64_t as_others = stamp + Ticks(timeline_.offset);
  if (timeline_.offset != offset_ && as_others > last - Ticks(kLongestOverlap) &&
      as_others < latest) {
    offset_ = timeline_.offset;
    return as_others;
  }
  // Another track went on meanwhile, so the pause is real: a slide show, or a silence.
  if (!backwards && (time < latest || timeline_.trusts_pauses || stamp <= trusted_until_))
    return time;
  return Leap(stamp, last + (last_duration_ > 0 ? last_duration_ : step_));
}

int64_t TrackClock::Leap(int64_t stamp, int64_t to) {
  const Micros offset = ToMicros(to - stamp, time_base_);
  if (offset != offset_) ++timeline_.leaps;
  timeline_.offset = offset_ = offset;
  return to;
}

}  // namespace transcoded::media
