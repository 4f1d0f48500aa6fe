#pragma once

#include "codec/plan/plan.h"

namespace transcoded::plan {

// Once the effects are planned: keeps HDR10+ and Dolby Vision where they stay true of the
// rendition's frames, and otherwise says why not in the plan's notes.
void PlanDynamicHdr(const VideoPlan& video, RenditionPlan& rendition, Plan& plan);

}  // namespace transcoded::plan
