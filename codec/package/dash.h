#pragma once

#include <string>

#include "codec/package/presentation.h"

namespace transcoded {

// Each discontinuity begins a period.
std::string DashManifest(const Presentation& presentation);

}  // namespace transcoded
