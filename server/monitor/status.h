#pragma once

#include <string>

#include "server/jobs/identity.h"
#include "server/monitor/sources.h"

namespace transcoded {

class LoadHistory;

// The JSON that the page draws. It holds only the jobs that `viewer` may see.
std::string RenderStatus(const MonitorSources& sources, const LoadHistory& history,
                         const Identity& viewer);

}  // namespace transcoded
