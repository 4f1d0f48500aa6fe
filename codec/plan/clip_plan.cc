#include "codec/plan/clip_plan.h"

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/name_pattern.h"
#include "codec/plan/container.h"

namespace transcoded::plan {
namespace {

constexpr Micros kShortestClip = std::chrono::milliseconds(500);
constexpr Micros kLongestClip = std::chrono::hours(24);
constexpr Micros kLongestGop = std::chrono::seconds(10);

}  // namespace

absl::Status PlanClips(const Request& request, const std::string& file_name, Plan& plan) {
  const Micros duration = request.clip_duration.value_or(Micros(0));
  const Container container = plan.container;
  const bool can_be_cut = IsQuickTimeFamily(container) || IsMatroskaFamily(container) ||
                          container == Container::kTs || container == Container::kWav;
  const std::pair<bool, std::string> conflicts[] = {
      {!can_be_cut,
       absl::StrCat("be ", RulesOf(container).label, ": use MP4, M4A, MOV, MKV, WebM, TS or WAV")},
      {request.live, "be live"},
      {request.renditions.size() > 1 || request.ladder, "have several renditions"},
      {!NamePattern::Parse(file_name),
       "share one name: give it a number pattern, such as clip-%04d"},
      {request.clip_duration && request.clip_by_shot, "be cut both by time and by shot"},
      {request.clip_duration && (duration < kShortestClip || duration > kLongestClip),
       "last under 0.5 s, or over a day"},
      {request.clip_duration &&
           plan.expected_duration > kMostClips * std::min(duration, kLongestClip),
       absl::StrCat("be more than ", kMostClips)}};
  for (const auto& [conflict, what] : conflicts) {
    if (conflict) return Error(kInvalidSpec, "clips cannot " + what);
  }
  plan.clip_duration = request.clip_duration;
  plan.clip_by_shot = request.clip_by_shot;
  return absl::OkStatus();
}

absl::Status PutKeyframesAtCuts(Micros clip_duration, RenditionRequest& rendition) {
  if (rendition.codec == VideoCodec::kCopy) return absl::OkStatus();
  const std::optional<Micros> named = rendition.keyframe_interval;
  if (named && *named > Micros(0) && clip_duration % *named != Micros(0)) {
    return Error(kInvalidSpec, "a clip must last a whole number of keyframe intervals");
  }
  for (int64_t gops = 1; !rendition.keyframe_interval; ++gops) {
    const Micros interval = clip_duration / gops;
    if (interval < kShortestClip) {
      return Error(kInvalidSpec,
                   "no keyframe interval divides that clip length: give a rounder one");
    }
    if (interval <= kLongestGop && interval * gops == clip_duration)
      rendition.keyframe_interval = interval;
  }
  return absl::OkStatus();
}

}  // namespace transcoded::plan
