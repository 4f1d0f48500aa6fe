#include "codec/plan/frames_plan.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "base/errors.h"

namespace transcoded::plan {
namespace {

// Instants are counted in microseconds, and no two may round to the same.
constexpr Micros kShortestInterval(10);

}  // namespace

absl::Status SpreadFrames(const SourceInfo& source, const Request& request, const Plan& plan,
                          VideoPlan& video) {
  const int count = request.frame_count;
  if (count < 0 || count > kMostListedFrames) {
    return Error(kInvalidSpec,
                 absl::StrCat("the number of frames must be from 1 to ", kMostListedFrames));
  }
  std::optional<Micros> length = plan.picture_end;
  if (source.video_end)
    length = std::min(*source.video_end - plan.origin, plan.end.value_or(kLongestTime));
  if (!length) {
    return Error(kBadInput,
                 "the video's length cannot be found, so frames cannot be spread over it: give a "
                 "duration or a frame rate");
  }
  if (*length <= Micros(0))
    return Error(kInvalidSpec, "the video has no frame within the chosen start and duration");
  if (*length < count * kShortestInterval)
    return Error(kInvalidSpec, absl::StrCat("the video is too short for ", count, " frames"));
  video.spread = {count, *length};
  video.frame_rate = video.constant_rate.emplace(av_d2q(count / ToSeconds(*length), INT_MAX));
  return absl::OkStatus();
}

absl::Status CheckListedFrames(std::span<const Plan> plans) {
  double frames = 0;
  for (const Plan& plan : plans) {
    if (!plan.video || !plan.ListsFrameTimes()) continue;
    const double seconds = ToSeconds(plan.expected_duration.value_or(Micros(0)));
    frames += plan.video->spread ? plan.video->spread->count
                                 : std::floor(seconds * av_q2d(plan.video->frame_rate));
  }
  return frames > kMostListedFrames ? TooManyFrames() : absl::OkStatus();
}

absl::Status TooManyFrames() {
  return Error(kInvalidSpec, absl::StrCat("a job can list the times of at most ", kMostListedFrames,
                                          " frames: take fewer, or a shorter duration"));
}

}  // namespace transcoded::plan
