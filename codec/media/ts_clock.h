#pragma once

#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "codec/media/ffmpeg.h"
#include "codec/plan/analysis.h"

namespace transcoded::media {

inline constexpr AVRational kTsTimeBase{1, 90'000};

// The shortest way from one timestamp to another, on a clock of 33 bits that wraps.
inline int64_t TsDistance(int64_t from, int64_t to) {
  constexpr int64_t kPeriod = int64_t{1} << 33;
  return ((to - from + kPeriod / 2) & (kPeriod - 1)) - kPeriod / 2;
}

// Follows the timestamps of a transport stream's tracks, and lays the spans between their leaps end
// to end on one steady clock. Pure.
class TsClock {
 public:
  // The header of a PES packet.
  struct Unit {
    int64_t position = 0;
    int64_t pts = 0;
    int64_t dts = 0;
    // Zero when it does not say.
    int bytes = 0;
  };

  // `start` is about where the tracks begin, on the clock that the first span keeps.
  TsClock(int video_track, Micros start) : video_track_(video_track), start_(start) {}

  // For the track of that number, in the order of the input.
  absl::Status Add(int number, const Unit& unit);
  // The video's latest unit is one.
  void MarkKeyframe();
  Micros video_played() const { return ToMicros(video_played_, kTsTimeBase); }

  absl::StatusOr<plan::TsIndex> Finish() const;

 private:
  // Times are unwrapped, but still have their leaps.
  struct Span {
    int64_t begin = INT64_MAX;
    // Where its last frame begins, and ends.
    int64_t latest = INT64_MIN;
    int64_t end = 0;
  };

  struct Mark {
    size_t span = 0;
    int64_t position = 0;
    int64_t stamp = 0;
    int64_t time = 0;
  };

  struct Track {
    std::vector<Span> spans;
    std::vector<Mark> anchors;
    Unit last;
    int64_t last_dts = 0;
  };

  absl::Status CheckStartsInStep(int number, int64_t dts) const;
  // What to add to the times of each span.
  absl::StatusOr<std::vector<int64_t>> SpanOffsets() const;

  int video_track_;
  Micros start_;
  std::map<int, Track> tracks_;
  std::vector<Mark> keyframes_;
  int64_t video_played_ = 0;
};

// Puts a packet's timestamps on the index's clock. `position` is where the packet, or failing that
// its track's last, began. A track that has no anchors, such as subtitles, follows `video_track`.
void MoveToSteadyClock(const plan::TsIndex& index, int video_track, int64_t position,
                       AVPacket& packet);

}  // namespace transcoded::media
