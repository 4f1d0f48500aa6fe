#pragma once

#include "server/daemon/schedule/work.h"

namespace transcode::worker {
class PlanSummary;
class Ready;
}  // namespace transcode::worker

namespace transcoded::fleet {

// What workers say, in the scheduler's terms.
schedule::Card ToCard(const transcode::worker::Ready& ready);
schedule::Work ToWork(const transcode::worker::PlanSummary& plan_summary, bool live);

}  // namespace transcoded::fleet
