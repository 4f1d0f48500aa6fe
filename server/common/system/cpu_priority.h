#pragma once

// Batch work gives the processors up to live streams, but only while there are any. A process may
// lower a thread's priority and not raise it, so batch threads are first marked by the smallest
// step. Threads inherit the mark, and so do the ones that codecs start.

#include <sys/types.h>

namespace transcoded::system {

void MarkThreadAsBatch();

// Lowers the priority of the marked threads that `process` has now.
void DemoteBatchThreads(pid_t process);

}  // namespace transcoded::system
