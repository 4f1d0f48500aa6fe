#pragma once

#include <string>

#include "codec/package/presentation.h"

namespace transcoded::package {

// Each discontinuity begins a period.
std::string DashManifest(const Presentation& presentation);

}  // namespace transcoded::package
