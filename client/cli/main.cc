#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <optional>
#include <stop_token>
#include <thread>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "client/cli/command_line.h"
#include "client/cli/commands.h"
#include "client/cli/doctor.h"
#include "client/cli/folder_report.h"
#include "client/cli/json.h"
#include "client/cli/output_folders.h"
#include "client/cli/server.h"
#include "client/cli/text.h"

#ifdef TRANSCODED_GRPC_LOGS_THROUGH_ABSEIL
#include "absl/log/initialize.h"
#endif

namespace transcoded::cli {
namespace {

// The signal that cancelled the command, if one did.
std::atomic<int> stop_signal = 0;

// Holds the signals that ask the program to stop, for WatchSignals to take.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // Under nohup, a hang-up must stay ignored.
  if (struct sigaction action{};
      sigaction(SIGHUP, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
    sigaddset(&signals, SIGHUP);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Ending by the signal itself is what tells a shell to leave its loop.
[[noreturn]] void DieBy(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  std::signal(number, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(number);
  _exit(128 + number);
}

// A signal cancels, and another does not wait for that. A source that never ends by itself is
// first asked to finish.
void WatchSignals(const sigset_t& signals, bool endless, CallOptions& options) {
  static const std::stop_source stop;
  static const std::stop_source finish;
  std::thread([signals, endless] {
    int number = 0;
    if (endless && sigwait(&signals, &number) == 0) {
      stop_signal = number;
      finish.request_stop();
    }
    if (sigwait(&signals, &number) != 0) return;
    stop_signal = number;
    stop.request_stop();
    if (sigwait(&signals, &number) == 0) DieBy(number);
  }).detach();
  options.stop = stop.get_token();
  options.finish = finish.get_token();
}

absl::Status RunCommand(const Command& command) {
  if (command.kind == Command::Kind::kHelp) return PrintOutcome({}, command.help);
  CallOptions options{.deadline = absl::Now() + command.timeout};
  RETURN_IF_ERROR(CheckFiles(command));
  // Before the server is chosen, so that a private daemon can write in them.
  std::optional<OutputFolders> folders;
  if (command.kind == Command::Kind::kRun || command.start.validate_only())
    folders.emplace(command);
  const sigset_t signals = BlockStopSignals();
  ASSIGN_OR_RETURN(const Server server, Server::Choose(command));
  const bool endless = command.kind == Command::Kind::kRun && command.start.spec().live() &&
                       !SchemeOf(command.input).empty();
  WatchSignals(signals, endless, options);
  ASSIGN_OR_RETURN(const Client client, server.Connect(options));
  if (!server.is_private())
    RETURN_IF_ERROR(CheckDaemonKnowsRequest(client, command.start, options));
  return Execute(command, client, options);
}

// The little that can be told from a command line that is wrong.
Command CommandForErrorReport(const std::vector<std::string>& arguments) {
  return {.json = std::count(arguments.begin(), arguments.end(), "--json") > 0,
          .output = std::count(arguments.begin(), arguments.end(), "-") > 0 ? "-" : ""};
}

void Report(const Command& command, const absl::Status& failure) {
  if (command.json && !Is(failure, kUnhealthy) && !Is(failure, kFilesFailed))
    PrintOutcome(command, ToJson(failure)).IgnoreError();
  // With the video on stdout the object is on stderr, which must then hold nothing else.
  if (command.json && command.output == "-") return;
  std::fprintf(stderr, "transcode-cli: %s\n", Printable(failure.message()).c_str());
}

int Main(const std::vector<std::string>& arguments) {
#ifdef TRANSCODED_GRPC_LOGS_THROUGH_ABSEIL
  // Until this, gRPC prints its every remark, and not only its errors.
  absl::InitializeLog();
#endif
  // Both become errors of the write that caused them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const absl::StatusOr<Command> command = ParseCommandLine(arguments);
  const absl::Status status = command.ok() ? RunCommand(*command) : command.status();
  if (status.ok()) return 0;
  Report(command.value_or(CommandForErrorReport(arguments)), status);
  if (stop_signal != 0) DieBy(stop_signal);
  return ExitStatus(status);
}

}  // namespace
}  // namespace transcoded::cli

int main(int argc, char** argv) {
  // Everything is flushed, and the libraries' destructors would only cost time.
  _exit(transcoded::cli::Main({argv + 1, argv + argc}));
}
