#pragma once

#include <cstdint>
#include <optional>

#include "codec/plan/units.h"

namespace transcoded::media {

// A longer step between two timestamps is a leap of the clock, and so is a longer one back.
inline constexpr Micros kLongestPause = std::chrono::seconds(10);
inline constexpr Micros kLongestStepBack = std::chrono::milliseconds(500);
// Beyond this, a timestamp is garbage and arithmetic on it could overflow.
inline constexpr int64_t kLargestStamp = int64_t{1} << 52;

// Leaves AV_NOPTS_VALUE as it is.
inline int64_t RescaleStamp(int64_t stamp, AVRational from, AVRational to) {
  return stamp == AV_NOPTS_VALUE ? stamp : av_rescale_q(stamp, from, to);
}

// What an input's tracks share, so that they get over a leap of its clock together.
struct Timeline {
  // `origin` on the input's clock becomes zero; `skip` of the input lies before that.
  Timeline(Micros origin, Micros skip) : offset(-origin), beginning(-skip) {}

  // Follows packets that no clock has placed. Unlike a track's clock, that never causes a leap.
  void Witness(int64_t stamp, AVRational time_base);

  // From the input's clock to the output's, since the latest leap.
  Micros offset;
  // Where a track without timestamps starts.
  Micros beginning;
  // The furthest that any track has come.
  std::optional<Micros> frontier;
  // The same for what Witness was given, which shows that a pause in another track is real.
  std::optional<Micros> witnessed;
  int leaps = 0;
  // For a reader that begins anywhere, and must agree with others: no step forward is a leap.
  bool trusts_pauses = false;
  // Where the input's header says that it ends, and where the output is to end.
  std::optional<Micros> stated_end;
  std::optional<Micros> end;
};

// Turns one track's timestamps, which may be missing, stuck or leaping, into steady output times.
// Good timestamps are only shifted. Used, with its Timeline, by one thread.
class TrackClock {
 public:
  // Everything is counted in `time_base`. `usual_step` is the nominal time between calls.
  TrackClock(Timeline& timeline, AVRational time_base, int64_t usual_step);

  // `stamp` may be AV_NOPTS_VALUE. `duration` is zero unless it is exact, as for audio. The result
  // can lie a little before the previous one.
  int64_t Place(int64_t stamp, int64_t duration = 0);

  // The same, but always after the previous result: a picture that is behind is shown briefly,
  // not dropped, until the track has caught up.
  int64_t PlaceInOrder(int64_t stamp);

  // No step forward is a leap unless it goes beyond `stamp`.
  void TrustPausesUntil(int64_t stamp) { trusted_until_ = stamp; }

  // A picture's stated duration or, failing that, the latest time between two pictures. Only the
  // last one's matters much: it decides where the video ends. It begins at `time`.
  int64_t CredibleDuration(int64_t time, int64_t stated) const;

 private:
  int64_t Ticks(Micros time) const { return ToTicks(time, time_base_); }
  int64_t PlaceFirst(int64_t stamp);
  int64_t PlaceNext(int64_t stamp);
  int64_t Leap(int64_t stamp, int64_t to);

  Timeline& timeline_;
  AVRational time_base_;
  int64_t usual_step_;
  int64_t step_;
  Micros offset_;
  std::optional<int64_t> last_stamp_;
  std::optional<int64_t> last_time_;
  int64_t last_duration_ = 0;
  std::optional<int64_t> last_in_order_;
  int64_t trusted_until_ = INT64_MIN;
};

}  // namespace transcoded::media
