#include "server/daemon/fleet/worker_process.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/status_macros.h"
#include "server/common/control/control_socket.h"
#include "server/common/system/log.h"
#include "server/common/system/waker.h"
#include "server/daemon/fleet/worker_environment.h"

namespace transcoded::fleet {
namespace {

// As closefrom, which glibc lacks before 2.34. It is async-signal-safe, which readdir is not.
bool CloseFrom(int first) {
  // Linux has close_range from 5.9, and needs no free descriptor for it.
  constexpr long kCloseRange = 436;
  if (syscall(kCloseRange, first, ~0U, 0) == 0) return true;
  const UniqueFd folder(open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) char entries[4096];
  while (true) {
    const long size = syscall(SYS_getdents64, folder.get(), entries, sizeof entries);
    if (size <= 0) return size == 0;
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries + at);
      int fd = -1;
      std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), fd);
      if (fd >= first && fd != folder.get()) close(fd);
      at += entry->d_reclen;
    }
  }
}

// Runs between fork and exec, where only async-signal-safe calls are allowed. A session of its own
// keeps a terminal's Ctrl-C from the worker, which the daemon stops in its own time.
[[noreturn]] void BecomeWorker(const char* program, WorkerRole role, char* const* environment,
                               int socket, pid_t daemon) {
  constexpr int kCannotExecute = 127;
  // On a host that has just booted, the driver makes its device files through the setuid program
  // nvidia-modprobe. The lister is the first to load the driver, and reads no media.
  const bool confined =
      role == WorkerRole::kGpuLister || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
  sigset_t none;
  const bool prepared = sigemptyset(&none) == 0 && sigprocmask(SIG_SETMASK, &none, nullptr) == 0 &&
                        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == daemon && confined &&
                        setsid() >= 0 && dup2(socket, control::kWorkerControlFd) >= 0 &&
                        fcntl(control::kWorkerControlFd, F_SETFD, 0) == 0 &&
                        CloseFrom(control::kWorkerControlFd + 1);
  const char* flag = role == WorkerRole::kChannel   ? "--channel"
                     : role == WorkerRole::kGateway ? "--gateway"
                                                    : "--worker";
  if (prepared) execle(program, "transcoded", flag, nullptr, environment);
  _exit(kCannotExecute);
}

void LogEnd(pid_t pid, int status) {
  if (WIFSIGNALED(status)) {
    Log(LogLevel::kWarning, "worker ", pid, " died of signal ", WTERMSIG(status));
  } else if (WEXITSTATUS(status) != 0) {
    Log(LogLevel::kWarning, "worker ", pid, " exited with status ", WEXITSTATUS(status));
  }
}

}  // namespace

Reaper::~Reaper() {
  constexpr Seconds kPatience = 10;
  const Seconds deadline = SteadyNow() + kPatience;
  for (Poll(); !ending_.empty() && SteadyNow() < deadline; Poll()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void Reaper::Add(pid_t pid, Seconds grace) {
  ending_.push_back({pid, SteadyNow() + grace});
  Poll();
}

void Reaper::Poll() {
  for (auto process = ending_.begin(); process != ending_.end();) {
    int status = 0;
    if (const pid_t ended = waitpid(process->pid, &status, WNOHANG); ended != 0) {
      const bool our_doing = process->killed && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
      if (ended > 0 && !our_doing) LogEnd(process->pid, status);
      process = ending_.erase(process);
      continue;
    }
    if (!process->killed && SteadyNow() >= process->kill_at) {
      process->killed = kill(process->pid, SIGKILL) == 0;
    }
    ++process;
  }
}

absl::StatusOr<SpawnedWorker> SpawnWorker(const std::string& program, WorkerRole role) {
  ASSIGN_OR_RETURN(auto ends, control::ControlSocket::CreatePair());
  std::vector<std::string> entries = WithoutSecrets(environ);
  std::vector<char*> environment(entries.size() + 1);
  for (size_t i = 0; i < entries.size(); ++i) environment[i] = entries[i].data();
  const pid_t daemon = getpid();
  const pid_t pid = fork();
  if (pid < 0) return absl::ErrnoToStatus(errno, "cannot start a process");
  if (pid == 0) BecomeWorker(program.c_str(), role, environment.data(), ends.second.get(), daemon);
  return SpawnedWorker{pid, std::move(ends.first)};
}

}  // namespace transcoded::fleet
