#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string_view>

#include "base/status_macros.h"
#include "server/api/address.h"
#include "server/api/api_server.h"
#include "server/config.h"
#include "server/fleet/fleet.h"
#include "server/jobs/call_threads.h"
#include "server/storage/media_roots.h"
#include "server/worker/worker_main.h"

namespace transcoded {
namespace {

// Returns a descriptor on which SIGTERM and SIGINT arrive. It must run before any thread starts.
absl::StatusOr<UniqueFd> PrepareProcess() {
  // Each open call holds a few descriptors, and the usual soft limit is only 1,024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &files) != 0) Log(LogLevel::kDebug, "cannot allow more files");
  }
  // A closed pipe or a file size limit then fails one write, here and in the workers.
  sigset_t stop;
  if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || signal(SIGXFSZ, SIG_IGN) == SIG_ERR ||
      signal(SIGCHLD, SIG_DFL) == SIG_ERR || sigemptyset(&stop) != 0 ||
      sigaddset(&stop, SIGTERM) != 0 || sigaddset(&stop, SIGINT) != 0 ||
      sigprocmask(SIG_BLOCK, &stop, nullptr) != 0) {
    return absl::ErrnoToStatus(errno, "cannot set up signals");
  }
  UniqueFd signals(signalfd(-1, &stop, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals.valid()) return absl::ErrnoToStatus(errno, "cannot set up signals");
  return signals;
}

bool TakeSignal(const UniqueFd& signals, int wait_milliseconds) {
  pollfd ready{signals.get(), POLLIN};
  signalfd_siginfo info{};
  return poll(&ready, 1, wait_milliseconds) > 0 && read(signals.get(), &info, sizeof info) > 0;
}

// Lets calls finish until the grace period ends or a second signal comes.
void Stop(ApiServer& server, CallThreads& threads, const UniqueFd& signals, Seconds grace_period) {
  constexpr Seconds kTick = 0.05;
  constexpr Seconds kAbortPatience = 10;
  threads.RefuseNewCalls();
  server.ReportNotServing();
  const bool was_busy = !threads.WaitUntilIdle(kTick);
  if (was_busy) Log(LogLevel::kInfo, "stopping; jobs have ", grace_period, " s to finish");
  const Seconds deadline = SteadyNow() + grace_period;
  while (SteadyNow() < deadline && !threads.WaitUntilIdle(kTick) && !TakeSignal(signals, 0)) {
  }
  threads.Abort();
  if (!threads.WaitUntilIdle(kAbortPatience)) {
    Log(LogLevel::kError, "a job is stuck, perhaps on a file system; exiting without it");
    std::_Exit(kExitFailure);
  }
  server.Shutdown(was_busy ? 1 : 0);
}

absl::Status Serve(const Config& config) {
  ASSIGN_OR_RETURN(const UniqueFd signals, PrepareProcess());
  for (const std::string& address : config.listen) {
    RETURN_IF_ERROR(CheckListenAddress(address, config.insecure));
  }
  ASSIGN_OR_RETURN(const MediaRoots roots, MediaRoots::Create(config.media_roots));
  ASSIGN_OR_RETURN(const auto state, StateDir::Open(config.state_dir, config.spool));

  ASSIGN_OR_RETURN(const auto fleet, Fleet::Start(config.fleet));
  ASSIGN_OR_RETURN(const GpuChoice choice, DiscoverGpus(config.fleet, config.gpus, signals.get()));
  if (choice.gpus.empty()) {
    Log(LogLevel::kWarning, "there is no GPU, so everything runs in software: ", choice.why_none);
  }
  fleet->AddGpus(choice);

  const Services services{*fleet, roots, *state, config.jobs, config.remote};
  CallThreads threads(config.max_open_calls);
  ASSIGN_OR_RETURN(const auto server, ApiServer::Start(config.listen, services, threads));
  while (!TakeSignal(signals, -1)) {
  }
  Stop(*server, threads, signals, config.grace_period);
  return absl::OkStatus();
}

}  // namespace
}  // namespace transcoded

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--worker") return transcoded::WorkerMain();

  const std::variant<transcoded::Config, int> read = transcoded::ReadConfig(argc, argv);
  const auto* config = std::get_if<transcoded::Config>(&read);
  if (config == nullptr) return *std::get_if<int>(&read);
  transcoded::SetLogLevel(config->log_level);
  const absl::Status status = transcoded::Serve(*config);
  if (status.ok() || absl::IsCancelled(status)) return 0;
  std::cerr << "transcoded: " << status.message() << '\n';
  return absl::IsInvalidArgument(status) ? transcoded::kExitUsage : transcoded::kExitFailure;
}
