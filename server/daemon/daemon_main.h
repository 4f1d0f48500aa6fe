#pragma once

namespace transcoded::daemon {

// The whole life of the daemon. Call it before any thread starts. Returns the exit status.
int DaemonMain(int argc, char** argv);

}  // namespace transcoded::daemon
