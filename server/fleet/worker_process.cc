#include "server/fleet/worker_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>

#include "base/status_macros.h"
#include "server/control/control_socket.h"
#include "server/fleet/worker_environment.h"
#include "server/system/log.h"
#include "server/system/waker.h"

namespace transcoded {
namespace {

// Runs between fork and exec, where only async-signal-safe calls are allowed. A session of its own
// keeps a terminal's Ctrl-C from the worker, which the daemon stops in its own time.
[[noreturn]] void BecomeWorker(const char* program, const char* role, char* const* environment,
                               int socket, pid_t daemon) {
  constexpr int kCannotExecute = 127;
  sigset_t none;
  const bool prepared = sigemptyset(&none) == 0 && sigprocmask(SIG_SETMASK, &none, nullptr) == 0 &&
                        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == daemon &&
                        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && setsid() >= 0 &&
                        dup2(socket, kWorkerControlFd) >= 0 &&
                        fcntl(kWorkerControlFd, F_SETFD, 0) == 0;
  if (prepared) {
    closefrom(kWorkerControlFd + 1);
    execle(program, "transcoded", role, nullptr, environment);
  }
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

absl::StatusOr<SpawnedWorker> SpawnWorker(const std::string& program, const char* role) {
  ASSIGN_OR_RETURN(auto ends, ControlSocket::CreatePair());
  std::vector<std::string> entries = WithoutSecrets(environ);
  std::vector<char*> environment(entries.size() + 1);
  for (size_t i = 0; i < entries.size(); ++i) environment[i] = entries[i].data();
  const pid_t daemon = getpid();
  const pid_t pid = fork();
  if (pid < 0) return absl::ErrnoToStatus(errno, "cannot start a process");
  if (pid == 0) BecomeWorker(program.c_str(), role, environment.data(), ends.second.get(), daemon);
  return SpawnedWorker{pid, std::move(ends.first)};
}

}  // namespace transcoded
