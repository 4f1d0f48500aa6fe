#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

extern "C" {
#include <libavutil/avutil.h>
}

namespace transcoded {

using Micros = std::chrono::microseconds;

// No time in a request may be later.
inline constexpr Micros kLongestTime = std::chrono::hours(24 * 365);

struct TimeRange {
  Micros start{0};
  Micros end{0};
};

inline constexpr AVRational kMicrosTimeBase{1, 1'000'000};

inline Micros ToMicros(int64_t ticks, AVRational time_base) {
  return Micros(av_rescale_q(ticks, time_base, kMicrosTimeBase));
}

// For a file's own timestamp, which may be garbage: a few of these can be added without overflow.
inline Micros ToBoundedMicros(int64_t ticks, AVRational time_base) {
  return std::clamp(ToMicros(ticks, time_base), Micros::min() / 4, Micros::max() / 4);
}

inline int64_t ToTicks(Micros time, AVRational time_base) {
  return av_rescale_q(time.count(), kMicrosTimeBase, time_base);
}

inline double ToSeconds(Micros time) { return std::chrono::duration<double>(time).count(); }

// Containers round times to a millisecond, so a frame this near a boundary is on it.
inline constexpr Micros kRoundingSlack(600);

// Which of the intervals that begin at zero holds a frame's time.
inline int64_t IntervalAt(Micros time, Micros interval) {
  return (time + kRoundingSlack) / interval;
}

inline bool IsPositive(AVRational value) { return value.num > 0 && value.den > 0; }

}  // namespace transcoded

inline bool operator==(AVRational a, AVRational b) { return a.num == b.num && a.den == b.den; }
