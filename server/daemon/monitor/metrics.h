#pragma once

#include <string>

#include "server/daemon/monitor/sources.h"

namespace transcoded::monitor {

// In Prometheus's text format. No label holds a client's text.
std::string RenderMetrics(const MonitorSources& sources);

}  // namespace transcoded::monitor
