#include "client/cli/private_daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/failures.h"

namespace transcoded::cli {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kStartLimit = absl::Seconds(120);
constexpr absl::Duration kStopLimit = absl::Seconds(10);
constexpr absl::Duration kPollPause = absl::Milliseconds(1);
constexpr int kNotFoundStatus = 127;
constexpr int kUsageStatus = 2;

// The daemon beside this program, or else a name to look for on PATH.
std::string DaemonProgram() {
  std::error_code ignored;
  const fs::path beside = fs::read_symlink("/proc/self/exe", ignored).parent_path() / "transcoded";
  return beside.is_absolute() && access(beside.c_str(), X_OK) == 0 ? beside.string() : "transcoded";
}

[[noreturn]] void BecomeDaemon(std::vector<std::string> arguments, int folder_fd) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  sigset_t none;
  sigemptyset(&none);
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && fcntl(folder_fd, F_SETFD, 0) == 0 &&
      sigprocmask(SIG_SETMASK, &none, nullptr) == 0) {
    execvp(argv[0], argv.data());
  }
  _exit(kNotFoundStatus);
}

// Returns the daemon's wait status once it has ended, by itself or because `link` closed.
int Supervise(pid_t daemon, int link) {
  int status = 0;
  pollfd client{link, POLLIN};
  while (poll(&client, 1, /*timeout=*/50) <= 0) {
    if (waitpid(daemon, &status, WNOHANG) != 0) return status;
  }
  kill(daemon, SIGTERM);
  // A daemon stuck in the driver may outlast even SIGKILL, and is then left to the system.
  for (const absl::Time start = absl::Now(); absl::Now() < start + 2 * kStopLimit;) {
    if (waitpid(daemon, &status, WNOHANG) != 0) break;
    if (absl::Now() > start + kStopLimit) kill(daemon, SIGKILL);
    absl::SleepFor(kPollPause);
  }
  return status;
}

[[noreturn]] void BecomeKeeper(const std::vector<std::string>& arguments, const fs::path& folder,
                               int folder_fd, int link) {
  // Out of the terminal's reach, and holding neither end of the user's pipes.
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  const bool detached = setsid() >= 0 && dup2(null, STDIN_FILENO) >= 0 &&
                        dup2(null, STDOUT_FILENO) >= 0 && signal(SIGCHLD, SIG_DFL) != SIG_ERR;
  const pid_t daemon = detached ? fork() : -1;
  if (daemon == 0) BecomeDaemon(arguments, folder_fd);
  const int status = daemon > 0 ? Supervise(daemon, link) : W_EXITCODE(EXIT_FAILURE, 0);
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  send(link, &status, sizeof status, MSG_NOSIGNAL);  // The client may be gone.
  _exit(EXIT_SUCCESS);
}

absl::Status StartFailure(int status) {
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  if (code == kNotFoundStatus) {
    return Error(kNoServer,
                 "no server is named or running, and transcoded cannot be started from beside this "
                 "program or from PATH");
  }
  // Of its flags, only the GPUs and the hosts come from the user. It has said which is wrong.
  if (code == kUsageStatus)
    return Error(kUnknownDevice, "the private daemon could not start with that device or host");
  return Error(kNoServer, "the private daemon stopped while starting");
}

}  // namespace

bool IsListening(const std::string& socket_path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_path.copy(address.sun_path, sizeof address.sun_path - 1);
  const UniqueFd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  return connect(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
         errno == EAGAIN;
}

absl::StatusOr<std::unique_ptr<PrivateDaemon>> PrivateDaemon::Start(
    const std::vector<std::string>& flags) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return ErrnoFailure(kNoServer, "cannot start", "a private daemon");
  }
  std::unique_ptr<PrivateDaemon> daemon(new PrivateDaemon);
  daemon->keeper_link_.Reset(ends[0]);
  const UniqueFd link(ends[1]);

  const char* named = std::getenv("TMPDIR");
  const std::string parent = named != nullptr && *named != '\0' ? named : "/tmp";
  std::string folder = parent + "/transcode-cli-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    return ErrnoFailure(kNoServer, "cannot make a private daemon's folder in", parent);
  }
  daemon->folder_.Reset(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  std::vector<std::string> arguments{DaemonProgram(), "--listen",    daemon->address(),
                                     "--state-dir",   folder,        "--database",
                                     "memory",        "--log-level", "error"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());

  if (daemon->folder_.valid()) daemon->keeper_ = fork();
  if (daemon->keeper_ == 0) {
    daemon->keeper_link_.Reset();
    BecomeKeeper(arguments, folder, daemon->folder_.get(), link.get());
  }
  if (daemon->keeper_ > 0) return daemon;
  const absl::Status failure = ErrnoFailure(kNoServer, "cannot start", "a private daemon");
  rmdir(folder.c_str());
  return failure;
}

PrivateDaemon::~PrivateDaemon() {
  keeper_link_.Reset();
  // The keeper's own waits are bounded.
  if (keeper_ > 0) TEMP_FAILURE_RETRY(waitpid(keeper_, nullptr, 0));
}

// A socket's path holds only 107 bytes. The daemon inherits the folder's descriptor, so this path
// is short, and the same for both, wherever the folder is.
std::string PrivateDaemon::SocketPath() const {
  return absl::StrCat("/proc/self/fd/", folder_.get(), "/socket");
}

absl::Status PrivateDaemon::WaitUntilListening(const Waiter& waiter) const {
  for (const absl::Time limit = absl::Now() + kStartLimit; absl::Now() < limit;) {
    if (IsListening(SocketPath())) return absl::OkStatus();
    if (int status = 0; recv(keeper_link_.get(), &status, sizeof status, MSG_DONTWAIT) >= 0) {
      return StartFailure(status);
    }
    RETURN_IF_ERROR(waiter.Sleep(kPollPause));
  }
  return Error(kNoServer, "the private daemon did not start in time");
}

}  // namespace transcoded::cli
