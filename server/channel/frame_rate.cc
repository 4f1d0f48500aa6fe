#include "server/channel/frame_rate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace transcoded::channel {

AVRational RateOfTimes(std::vector<int64_t> times, AVRational time_base) {
  constexpr int64_t kLargestTime = int64_t{1} << 58;
  if (times.size() < 2) return {};
  // Garbage must not overflow.
  for (int64_t& time : times) time = std::clamp(time, -kLargestTime, kLargestTime);
  std::ranges::sort(times);
  std::vector<int64_t> steps(times.size());
  std::adjacent_difference(times.begin(), times.end(), steps.begin());
  steps.erase(steps.begin());
  std::ranges::sort(steps);
  const int64_t pause = steps[steps.size() / 2] * 7 / 4;
  std::erase_if(steps, [&](int64_t step) { return step > pause; });
  const int64_t ticks = std::accumulate(steps.begin(), steps.end(), int64_t{0});
  if (ticks <= 0) return {};
  const double rate = static_cast<double>(steps.size()) / (ticks * av_q2d(time_base));
  for (const AVRational exact : {AVRational{24000, 1001}, {24, 1}, {30000, 1001}, {60000, 1001}}) {
    if (std::abs(rate / av_q2d(exact) - 1) < 0.0003) return exact;
  }
  for (const int usual : {25, 30, 50, 60}) {
    if (std::abs(rate / usual - 1) < 0.04) return {usual, 1};
  }
  return av_d2q(rate >= 5 ? std::round(2 * rate) / 2 : rate, 1000);
}

}  // namespace transcoded::channel
