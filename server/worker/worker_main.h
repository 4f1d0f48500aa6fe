#pragma once

namespace transcoded::worker {

// The whole life of a worker process, which talks to the daemon over descriptor 3. Call it before
// any thread starts. Returns the exit status.
int WorkerMain();

}  // namespace transcoded::worker
