#pragma once

// An output that is cut into numbered clips, of one length or by shot.

#include "codec/plan/plan.h"

namespace transcoded::plan {

// For a request for clips, once the plan has its container and its times.
absl::Status PlanClips(const Request& request, const std::string& file_name, Plan& plan);

// Gives encoded video a keyframe interval that divides the clips.
absl::Status PutKeyframesAtCuts(Micros clip_duration, RenditionRequest& rendition);

}  // namespace transcoded::plan
