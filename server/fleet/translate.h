#pragma once

#include "server/schedule/work.h"

namespace transcode::worker {
class Outline;
class Ready;
}  // namespace transcode::worker

namespace transcoded {

// What workers say, in the scheduler's terms.
Card ToCard(const transcode::worker::Ready& ready);
Work ToWork(const transcode::worker::Outline& outline, bool live);

}  // namespace transcoded
