#pragma once

#include <string>

#include "server/daemon/jobs/identity.h"
#include "server/daemon/monitor/sources.h"

namespace transcoded::monitor {

class LoadHistory;

// The JSON that the page draws. It holds only the jobs that `viewer` may see.
std::string RenderStatus(const MonitorSources& sources, const LoadHistory& history,
                         const jobs::Identity& viewer);

}  // namespace transcoded::monitor
