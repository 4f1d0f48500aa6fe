#pragma once

#include "codec/plan/plan.h"

namespace transcoded {

// Once the outputs and the tracks are planned: keeps each chapter, tag, flag and piece of side data
// that they can hold, and names the others in the notes.
void PlanMetadata(const SourceInfo& source, const Request& request, Plan& plan);

}  // namespace transcoded
