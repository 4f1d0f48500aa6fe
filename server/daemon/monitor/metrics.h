#pragma once

#include <string>

#include "server/daemon/jobs/identity.h"
#include "server/daemon/monitor/sources.h"

namespace transcoded::monitor {

// In Prometheus's text format. The only label that a client chooses is a channel's name, and
// `viewer` is shown only the channels that it may see.
std::string RenderMetrics(const MonitorSources& sources, const jobs::Identity& viewer);

}  // namespace transcoded::monitor
