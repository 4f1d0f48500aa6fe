#include "server/daemon/daemon_main.h"

#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <optional>

#include "base/status_macros.h"
#include "server/common/build_info/software_codecs.h"
#include "server/common/remote/authorities.h"
#include "server/common/system/descriptors.h"
#include "server/daemon/access/access.h"
#include "server/daemon/api/address.h"
#include "server/daemon/api/api_server.h"
#include "server/daemon/calls/calls.h"
#include "server/daemon/channels/stored_channels.h"
#include "server/daemon/config.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/http/server.h"
#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/monitor/call_history.h"
#include "server/daemon/monitor/status_server.h"
#include "server/daemon/queue/database_watch.h"
#include "server/daemon/queue/durable_jobs.h"
#include "server/daemon/rest/endpoints.h"
#include "server/daemon/rest/play_route.h"
#include "server/daemon/storage/media_roots.h"
#include "server/daemon/store/job_store.h"

namespace transcoded::daemon {
namespace {

// Returns a descriptor on which these signals arrive. It must run before any thread starts.
absl::StatusOr<UniqueFd> CatchSignals(const std::vector<int>& numbers) {
  sigset_t set;
  bool filled = sigemptyset(&set) == 0;
  for (const int number : numbers) filled = filled && sigaddset(&set, number) == 0;
  if (filled && sigprocmask(SIG_BLOCK, &set, nullptr) == 0) {
    UniqueFd signals(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (signals.valid()) return signals;
  }
  return absl::ErrnoToStatus(errno, "cannot set up signals");
}

absl::Status PrepareProcess() {
  // A closed pipe or a file size limit then fails one write, here and in the workers.
  if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || signal(SIGXFSZ, SIG_IGN) == SIG_ERR ||
      signal(SIGCHLD, SIG_DFL) == SIG_ERR) {
    return absl::ErrnoToStatus(errno, "cannot set up signals");
  }
  return absl::OkStatus();
}

// Lowers the limits that would let the daemon run out of descriptors.
void FitLimits(const system::DescriptorBudget& budget, Config& config) {
  const auto fit = [&](const char* flag, int& value, int most) {
    if (value <= most) return;
    value = most;
    Log(LogLevel::kInfo, flag, " is lowered to ", most, ", since the daemon may open only ",
        budget.limit, " files (ulimit -Hn)");
  };
  fit("--max-open-calls", config.max_open_calls, budget.calls);
  fit("--max-running-jobs", config.queue.max_running, budget.durable_jobs);
}

bool TakeSignal(const UniqueFd& signals) {
  signalfd_siginfo info{};
  return read(signals.get(), &info, sizeof info) > 0;
}

// Rereads the tokens at each hang-up, until a signal to stop comes or `other` is ready. The signal
// is left to be taken.
void AwaitStop(const UniqueFd& signals, const UniqueFd& hang_ups, access::Access& access,
               pollfd other = {.fd = -1}) {
  while (true) {
    pollfd ready[] = {{signals.get(), POLLIN}, other, {hang_ups.get(), POLLIN}};
    if (poll(ready, std::size(ready), -1) <= 0) continue;
    if (ready[0].revents != 0 || ready[1].revents != 0) return;
    if (!TakeSignal(hang_ups) || access.options().token_file.empty()) continue;
    if (const absl::Status status = access.ReloadTokens(); !status.ok()) {
      Log(LogLevel::kError, status.message(), "; the tokens stay as they were");
    }
  }
}

bool IsReady(pollfd interest) { return poll(&interest, 1, /*timeout=*/0) > 0; }

absl::Status StartGpus(const Config& config, fleet::Fleet& fleet, const UniqueFd& signals) {
  ASSIGN_OR_RETURN(const fleet::GpuChoice choice,
                   fleet::DiscoverGpus(config.fleet, config.gpus, signals.get()));
  if (choice.gpus.empty()) {
    Log(LogLevel::kWarning, "there is no GPU, so everything runs in software: ", choice.why_none);
  }
  fleet.AddGpus(choice);
  return absl::OkStatus();
}

// Lets calls finish until the grace period ends or a second signal comes. Channels never finish, so
// they are handed back at once.
void Stop(api::ApiServer& server, http::Server* web, jobs::CallThreads& threads,
          channels::StoredChannels& channels, const UniqueFd& signals, Seconds grace_period) {
  constexpr Seconds kTick = 0.05;
  constexpr Seconds kAbortPatience = 10;
  threads.RefuseNewCalls();
  server.ReportNotServing();
  channels.Suspend();
  const bool was_busy = !threads.WaitUntilIdle(kTick);
  if (was_busy) Log(LogLevel::kInfo, "stopping; jobs have ", grace_period, " s to finish");
  const Seconds deadline = SteadyNow() + grace_period;
  while (SteadyNow() < deadline && !threads.WaitUntilIdle(kTick) && !TakeSignal(signals)) {
  }
  threads.Abort();
  if (!channels.WaitUntilSuspended(kAbortPatience) ||
      (web != nullptr && !web->Stop(kAbortPatience)) || !threads.WaitUntilIdle(kAbortPatience)) {
    Log(LogLevel::kError,
        "a job or a channel is stuck, perhaps on a file system; exiting without it");
    std::_Exit(kExitFailure);
  }
  server.Shutdown(was_busy ? 1 : 0);
}

queue::QueueOptions QueueOptionsOf(const Config& config, const access::Access& access,
                                   monitor::CallHistory& history) {
  queue::QueueOptions options = config.queue;
  options.state_dir = config.state_dir;
  options.max_queued = config.fleet.max_queued;
  options.software_codecs = build_info::SoftwareCodecs();
  options.limit_of = [&access](const std::string& client) { return access.JobLimitOf(client); };
  options.on_end = [&history](const auto& end) { history.CountEnd("durable", end.status()); };
  return options;
}

channels::ChannelOptions ChannelOptionsOf(const Config& config, const queue::DurableJobs& jobs) {
  return {.state_dir = config.state_dir,
          .webhook_secret = jobs.webhook_secret(),
          .lease = config.queue.lease,
          .answers_only = config.queue.max_running == 0};
}

std::vector<http::Route> AllRoutes(const monitor::StatusServer& site, const calls::Calls& calls,
                                   play::PlayService& player) {
  std::vector<http::Route> routes = site.Routes();
  routes.push_back(rest::PlayRoute(player));
  std::ranges::move(rest::Routes(calls), std::back_inserter(routes));
  return routes;
}

absl::Status Serve(Config config) {
  RETURN_IF_ERROR(PrepareProcess());
  ASSIGN_OR_RETURN(const UniqueFd signals, CatchSignals({SIGTERM, SIGINT}));
  ASSIGN_OR_RETURN(const UniqueFd hang_ups, CatchSignals({SIGHUP}));
  ASSIGN_OR_RETURN(const auto access, access::Access::Open(config.access));
  for (const std::string& address : config.listen) {
    RETURN_IF_ERROR(api::CheckListenAddress("--listen", address, config.access));
  }
  const bool serves_http = !config.http.empty();
  if (serves_http) RETURN_IF_ERROR(api::CheckListenAddress("--http", config.http, config.access));
  ASSIGN_OR_RETURN(const storage::MediaRoots roots,
                   storage::MediaRoots::Create(config.media_roots));
  ASSIGN_OR_RETURN(const auto state, storage::StateDir::Open(config.state_dir, config.spool));
  if (const std::string& file = config.remote.network.ca_file;
      !file.empty() && !remote::HoldsPemCertificate(file)) {
    Log(LogLevel::kWarning, "--remote-ca-file ", file,
        " holds no certificate as PEM, and so adds nothing; `openssl x509` converts one from DER");
  }

  const system::DescriptorBudget descriptors = system::ClaimDescriptors(serves_http);
  FitLimits(descriptors, config);
  ASSIGN_OR_RETURN(const auto fleet, fleet::Fleet::Start(config.fleet));
  ASSIGN_OR_RETURN(const std::shared_ptr<system::Waker> gpu_demand, system::Waker::Create());
  if (config.gpus_on_demand) {
    fleet->DeferGpus(gpu_demand);
  } else {
    RETURN_IF_ERROR(StartGpus(config, *fleet, signals));
  }

  const jobs::Services services{*fleet, roots, *state, config.jobs, config.remote};
  monitor::CallHistory history;
  jobs::CallThreads threads(config.max_open_calls);
  ASSIGN_OR_RETURN(
      const auto jobs,
      queue::DurableJobs::Open(QueueOptionsOf(config, *access, history), services, threads));
  ASSIGN_OR_RETURN(const auto channels,
                   channels::StoredChannels::Open(ChannelOptionsOf(config, *jobs), services,
                                                  jobs->job_store().database()));
  http::Listener listener;
  std::unique_ptr<play::PlayService> player;
  if (serves_http) {
    ASSIGN_OR_RETURN(listener, http::Listener::Open(config.http, config.access.encrypts()));
    play::PlayOptions options = config.play;
    // Each holds about four descriptors.
    options.most_working_ahead =
        std::min(options.most_working_ahead, descriptors.http_connections / 4);
    // The other places stay free for segments, and for the API.
    options.most_waiting = descriptors.http_connections / 2;
    ASSIGN_OR_RETURN(player,
                     play::PlayService::Open(services, options, config.state_dir, listener.origin));
  }
  const calls::Calls calls(services, jobs->queue(), *channels, history, *access, threads,
                           player.get());
  std::optional<monitor::StatusServer> site;
  std::unique_ptr<http::Server> web;
  if (serves_http) {
    site.emplace(
        monitor::MonitorSources{*fleet, history, jobs->queue(), jobs->database(), *channels});
    ASSIGN_OR_RETURN(
        web, http::Server::Start(std::move(listener), AllRoutes(*site, calls, *player), *access,
                                 {config.http_allowed_origins, descriptors.http_connections,
                                  config.jobs.client_timeout}));
  }
  ASSIGN_OR_RETURN(const auto server,
                   api::ApiServer::Start(config.listen, calls, descriptors.connections));
  jobs->Start();
  channels->Run();
  jobs->database().Start([&server](bool writable) { server->ReportJobsServing(writable); });
  if (site) site->BeginServing(server->listeners());
  AwaitStop(signals, hang_ups, *access, gpu_demand->interest());
  if (IsReady(gpu_demand->interest())) {
    if (const absl::Status status = StartGpus(config, *fleet, signals); !status.ok()) {
      fleet->AddGpus({.why_none = std::string(status.message())});
    }
    AwaitStop(signals, hang_ups, *access);
  } else if (config.gpus_on_demand) {
    fleet->AddGpus({.why_none = "the daemon is stopping"});
  }
  TakeSignal(signals);
  if (site) site->EndServing();
  Stop(*server, web.get(), threads, *channels, signals, config.grace_period);
  jobs->database().Stop();
  return absl::OkStatus();
}

}  // namespace

int DaemonMain(int argc, char** argv) {
  const std::variant<Config, int> read = ReadConfig(argc, argv);
  const auto* config = std::get_if<Config>(&read);
  if (config == nullptr) return *std::get_if<int>(&read);
  SetLogLevel(config->log_level);
  SetLogFormat(config->log_format);
  const absl::Status status = Serve(*config);
  if (status.ok() || absl::IsCancelled(status)) return 0;
  if (config->log_format == LogFormat::kJson) {
    LogLine(LogLevel::kError, status.message());
  } else {
    std::cerr << "transcoded: " << status.message() << '\n';
  }
  return absl::IsInvalidArgument(status) ? kExitUsage : kExitFailure;
}

}  // namespace transcoded::daemon
