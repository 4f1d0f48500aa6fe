#include "server/common/system/cpu_priority.h"

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace transcoded::system {
namespace {

// About a thirtieth of a live thread's share.
constexpr int kDemotion = 15;

}  // namespace

// Failures are ignored here: they mean that a thread has ended, and cost only a preference.

void MarkThreadAsBatch() {
  // On Linux, 0 names the calling thread.
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, getpid()) + 1);
}

void DemoteBatchThreads(pid_t process) {
  const int usual = getpriority(PRIO_PROCESS, process);
  std::error_code error;
  for (std::filesystem::directory_iterator entry(absl::StrCat("/proc/", process, "/task"), error);
       !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    id_t thread = 0;
    if (absl::SimpleAtoi(entry->path().filename().native(), &thread) &&
        getpriority(PRIO_PROCESS, thread) == usual + 1) {
      setpriority(PRIO_PROCESS, thread, usual + kDemotion);
    }
  }
}

}  // namespace transcoded::system
