#pragma once

// What a target VMAF and a maximum size ask of a plan.

#include <span>
#include <vector>

#include "base/quality_scale.h"
#include "codec/plan/plan.h"
#include "codec/plan/quality_search.h"

namespace transcoded::plan {

// Once the variants are planned. Refuses either where it cannot apply.
absl::Status PlanTargets(const Request& request, Plan& plan);

bool HasTarget(const Plan& plan);

// The qualities that the stretches of one stream can have.
QualityScale ScaleOfStretches(const EncoderSettings& settings);

// Each stretch begins with a keyframe, which a shorter one would not pay for.
inline constexpr Micros kShortestStretch = std::chrono::milliseconds(1500);

// Frames that get one quality, up to where the next stretch begins.
struct Stretch {
  Micros begin{0};
  // It is a further piece of a long shot.
  bool same_shot = false;
  bool operator==(const Stretch&) const = default;
};

// Divides a range at the cuts between its shots, which are in order.
std::vector<Stretch> PlanStretches(const Plan& plan, TimeRange range, std::span<const Micros> cuts);

// What some of a rendition's video came to.
struct VideoTotals {
  int64_t bytes = 0;
  int64_t frames = 0;
  // Those in stretches that fell short of the target.
  int64_t missed_frames = 0;
  // Over the frames.
  double vmaf_sum = 0;

  void Add(const VideoTotals& more);
  double vmaf() const { return frames > 0 ? vmaf_sum / frames : 0; }
};

// Removes the rungs that add nothing to a ladder, with a note for each. Takes the totals of each
// variant, and returns for each whether it stays.
std::vector<bool> DropNeedlessRungs(std::span<const VideoTotals> totals, Plan& plan);

// If a finished search fell short of its target, or had to pass it by far.
void TellOfMiss(const QualitySearch& search, const Plan& plan, size_t variant, Notes& notes);

}  // namespace transcoded::plan
