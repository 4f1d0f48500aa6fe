#pragma once

#include "codec/plan/request.h"

namespace transcoded::plan {

// For an output that measures the video, and is called `output` in messages: refuses the settings
// that only an encode has a use for.
absl::Status CheckOnlyMeasures(const Request& request, const char* output);

}  // namespace transcoded::plan
