#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "base/mutex.h"
#include "base/seconds.h"
#include "server/common/control/control_socket.h"

namespace transcoded::gateway {

// Tells the daemon of senders that were turned away, so seldom that no stranger can fill its log.
// Thread-safe, and it never waits.
class RefusalLog {
 public:
  explicit RefusalLog(const control::ControlSocket& daemon) : daemon_(daemon) {}

  // `why` must hold nothing that the sender wrote.
  void Add(absl::string_view address, absl::string_view why);

 private:
  const control::ControlSocket& daemon_;
  Mutex mutex_;
  // Each report moves it on by one interval.
  Seconds spent_until_ GUARDED_BY(mutex_) = 0;
  int64_t unreported_ GUARDED_BY(mutex_) = 0;
};

}  // namespace transcoded::gateway
