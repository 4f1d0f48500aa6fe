#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "client/waiter.h"

namespace transcoded::cli {

// Whether something accepts connections at a Unix socket.
bool IsListening(const std::string& socket_path);

// A daemon for this process alone, in a temporary state folder. Not thread-safe.
//
// A keeper process stands between the two. When its connection to us closes, however we end, it
// stops the daemon and removes the folder.
class PrivateDaemon {
 public:
  // Forks, so the process must have no other thread yet. `flags` are added to the daemon's own.
  static absl::StatusOr<std::unique_ptr<PrivateDaemon>> Start(
      const std::vector<std::string>& flags);

  PrivateDaemon(const PrivateDaemon&) = delete;
  PrivateDaemon& operator=(const PrivateDaemon&) = delete;
  // Returns once the daemon and its folder are gone.
  ~PrivateDaemon();

  std::string address() const { return "unix:" + SocketPath(); }

  absl::Status WaitUntilListening(const Waiter& waiter) const;

 private:
  PrivateDaemon() = default;

  std::string SocketPath() const;

  UniqueFd folder_;
  UniqueFd keeper_link_;
  pid_t keeper_ = -1;
};

}  // namespace transcoded::cli
