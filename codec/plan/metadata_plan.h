#pragma once

#include "codec/plan/plan.h"

namespace transcoded::plan {

// Once the variants and the tracks are planned: keeps each chapter, tag, flag and piece of side
// data that they can hold, and names the others in the notes.
void PlanMetadata(const SourceInfo& source, Plan& plan);

}  // namespace transcoded::plan
