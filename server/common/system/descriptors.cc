#include "server/common/system/descriptors.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <filesystem>
#include <thread>

#include "absl/strings/numbers.h"
#include "server/common/system/log.h"
#include "server/common/system/waker.h"

namespace transcoded::system {

DescriptorBudget ClaimDescriptors(bool serves_http) {
  // For the listeners, the workers, the database, and the connections of cancels and probes.
  constexpr int kReserved = 128;
  // Its connection, waker, input, output folder and workspace, and copies for a task that is
  // queued.
  constexpr int kPerCall = 8;
  // It has folders for its parts, and a few of those queued.
  constexpr int kPerDurableJob = 16;
  // Its socket, what the making of a segment takes, and a share of the work ahead of viewers. The
  // first few come out of the reserve.
  constexpr int kPerHttpConnection = 6;
  constexpr int kLeastHttpConnections = 16;
  // Each has a thread.
  constexpr int kMostHttpConnections = 2048;
  rlimit files{1024, 1024};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    const rlimit raised{files.rlim_max, files.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0) {
      files = raised;
    } else {
      Log(LogLevel::kDebug, "cannot allow more files");
    }
  }
  const int limit = static_cast<int>(std::min<rlim_t>(files.rlim_cur, INT_MAX));
  const int shared = limit - std::min(kReserved, limit / 2);
  const int http =
      std::clamp(shared / 4 / kPerHttpConnection, kLeastHttpConnections, kMostHttpConnections);
  const int for_http = serves_http ? (http - kLeastHttpConnections) * kPerHttpConnection : 0;
  const int quarter = (shared - for_http) / 4;
  return {.limit = limit,
          .calls = std::max(1, 3 * quarter / kPerCall),
          .durable_jobs = std::max(1, quarter / kPerDurableJob),
          .connections = limit / 2,
          .http_connections = http};
}

std::vector<int> ListeningSockets() {
  std::vector<int> sockets;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error);
       !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    int fd = -1;
    int listens = 0;
    socklen_t size = sizeof listens;
    if (absl::SimpleAtoi(entry->path().filename().native(), &fd) &&
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens != 0) {
      sockets.push_back(fd);
    }
  }
  std::sort(sockets.begin(), sockets.end());
  return sockets;
}

bool LeavesConnectionsWaiting(int listener, double seconds) {
  for (const double end = SteadyNow() + seconds; SteadyNow() < end;) {
    pollfd backlog{listener, POLLIN};
    if (poll(&backlog, 1, /*timeout=*/0) == 0) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace transcoded::system
