#pragma once

#include "codec/plan/plan.h"

namespace transcoded::plan {

// Refuses effects that no input could have, and all that a live stream cannot do with further
// inputs.
absl::Status CheckEffects(const Request& request);

// Once the renditions and the audio are planned: adds the overlays, the burnt subtitles and the
// fade.
absl::Status PlanEffects(const SourceInfo& source, const Request& request, Plan& plan);

}  // namespace transcoded::plan
