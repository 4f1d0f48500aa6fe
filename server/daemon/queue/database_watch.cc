#include "server/daemon/queue/database_watch.h"

#include <utility>

#include "server/common/system/log.h"
#include "server/common/system/waker.h"
#include "server/daemon/store/job_store.h"

namespace transcoded::queue {
namespace {

// Each check is a write to the disk, which an idle daemon should seldom make.
constexpr Seconds kQuietCheckInterval = 30;

}  // namespace

void DatabaseWatch::Start(std::function<void(bool)> on_change) {
  on_change_ = std::move(on_change);
  store_.database().RefillReserve();
  next_check_ = SteadyNow() + kQuietCheckInterval;
  checking_.Start([this] { return Check(); });
}

bool DatabaseWatch::shared() const { return store_.shared(); }

Seconds DatabaseWatch::Check() {
  constexpr Seconds kPause = 1;
  if (!store_.database().TakeFailure() && writable_ && SteadyNow() < next_check_) return kPause;
  const absl::Status status = store_.CheckWritable();
  if (status.ok()) store_.database().RefillReserve();
  next_check_ = SteadyNow() + kQuietCheckInterval;
  if (writable_.exchange(status.ok()) == status.ok()) return kPause;
  if (status.ok()) {
    Log(LogLevel::kInfo, "jobs can be stored again");
  } else {
    Log(LogLevel::kError, "no job can be stored: ", status.message());
  }
  on_change_(status.ok());
  return kPause;
}

}  // namespace transcoded::queue
