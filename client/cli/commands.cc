#include "client/cli/commands.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/errors.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "client/cli/channel_commands.h"
#include "client/cli/doctor.h"
#include "client/cli/job_commands.h"
#include "client/cli/json.h"
#include "client/cli/measure_commands.h"
#include "client/cli/progress_bar.h"
#include "client/cli/submit_folder.h"
#include "client/cli/text.h"
#include "client/cli/values.h"
#include "client/play_client.h"

namespace transcoded::cli {
namespace {

namespace v1 = transcode::v1;

Location Locate(const std::string& name, int standard_fd) {
  if (name == "-") return Descriptor{standard_fd};
  if (!SchemeOf(name).empty()) return Url{name};
  return std::filesystem::path(name);
}

// Makes a call with a progress bar, which is gone when it returns.
template <typename Function>
auto WithProgress(const Command& command, CallOptions options, const Function& call) {
  ProgressBar bar;
  if (!command.quiet && ProgressBar::IsPossible()) {
    options.on_progress = [&](const v1::Progress& progress) { bar.Show(progress); };
    options.on_upload = [&](int64_t sent, int64_t total) { bar.ShowUpload(sent, total); };
  }
  return call(options);
}

absl::Status Run(const Command& command, const Client& client, const CallOptions& options) {
  if (!command.job.webhook.empty())
    Remark(command, "note: only `submit` sends the request's webhook");
  std::vector<Location> outputs;
  std::vector<std::string> shown_names;
  for (const std::string& name : command.Outputs()) {
    outputs.push_back(Locate(name, STDOUT_FILENO));
    shown_names.push_back(name == "-" ? "stdout" : RedactUrl(name));
  }
  ASSIGN_OR_RETURN(const v1::TranscodeResult result,
                   TranscodeWithProgress(command, client, outputs, options));
  if (command.json) return PrintOutcome(command, ToJson(result));
  if (command.start.validate_only()) return PrintOutcome(command, DescribePlan(result));
  if (!command.quiet) std::fputs(DescribeResult(result, shown_names).c_str(), stderr);
  return absl::OkStatus();
}

absl::Status Play(const Command& command, const Client& client, const CallOptions& options) {
  v1::PlayRequest request;
  *request.mutable_spec() = command.start.spec();
  *request.mutable_inputs() = command.start.inputs();
  request.set_device(command.start.device());
  request.set_as_is(command.as_is);
  if (command.lifetime) SetTime(*command.lifetime, request.mutable_lifetime());
  ASSIGN_OR_RETURN(const v1::PlayResponse response,
                   PlayClient(client).Play(request, Locate(command.input, STDIN_FILENO), options));
  if (command.json) return PrintOutcome(command, ToJson(response));
  for (const std::string& note : response.notes()) Remark(command, "note: " + note);
  return PrintOutcome(command, Printable(response.url()) + "\n");
}

template <typename Answer>
absl::Status Print(const Command& command, const absl::StatusOr<Answer>& answer,
                   std::string (*describe)(const Answer&)) {
  RETURN_IF_ERROR(answer.status());
  return PrintOutcome(command, command.json ? ToJson(*answer) : describe(*answer));
}

}  // namespace

absl::StatusOr<v1::TranscodeResult> TranscodeWithProgress(const Command& command,
                                                          const Client& client,
                                                          const std::vector<Location>& outputs,
                                                          const CallOptions& options) {
  return WithProgress(command, options, [&](const CallOptions& shown) {
    return client.TranscodeMany(command.start, Locate(command.input, STDIN_FILENO), outputs, shown);
  });
}

absl::Status CheckFiles(const Command& command) {
  if (command.input == "-" && isatty(STDIN_FILENO)) {
    return Error(kInvalidSpec, "stdin is a terminal; pipe a video in, or name a file");
  }
  const bool writes_video =
      command.kind != Command::Kind::kDoctor && !command.start.validate_only();
  if (writes_video && command.output == "-" && isatty(STDOUT_FILENO)) {
    return Error(kInvalidSpec, "stdout is a terminal; pipe the video on, or name a file");
  }
  const bool reads = command.kind == Command::Kind::kRun || command.kind == Command::Kind::kProbe ||
                     command.kind == Command::Kind::kMeasure;
  const bool is_file = command.input != "-" && SchemeOf(command.input).empty();
  if (reads && is_file && access(command.input.c_str(), R_OK) != 0) {
    return ErrnoFailure(kInputNotFound, "cannot read", command.input);
  }
  return absl::OkStatus();
}

absl::Status Execute(const Command& command, const Client& client, const CallOptions& options) {
  const auto probe = [&](const CallOptions& shown) {
    return client.Probe(Locate(command.input, STDIN_FILENO), shown);
  };
  switch (command.kind) {
    case Command::Kind::kRun:
      return Run(command, client, options);
    case Command::Kind::kProbe:
      return Print(command, WithProgress(command, options, probe), DescribeMedia);
    case Command::Kind::kDevices:
      return Print(command, client.ListDevices(options), DescribeDevices);
    case Command::Kind::kDrain:
      return Print(command, client.DrainDevice(command.drain, options), DescribeState);
    case Command::Kind::kDoctor:
      return RunDoctor(command, client, options);
    case Command::Kind::kJob:
      return RunJobCommand(command, client, options);
    case Command::Kind::kChannel:
      return RunChannelCommand(command, client, options);
    case Command::Kind::kPlay:
      return Play(command, client, options);
    case Command::Kind::kMeasure:
      return RunMeasurement(command, client, options);
    case Command::Kind::kHelp:
      break;
  }
  return Error(kInternal, "this command needs no server");
}

absl::Status PrintOutcome(const Command& command, const std::string& text) {
  std::FILE* stream = command.output == "-" ? stderr : stdout;
  if (std::fputs(text.c_str(), stream) >= 0 && std::fflush(stream) == 0) return absl::OkStatus();
  return ErrnoFailure(kOutputFailed, "cannot print", "the outcome");
}

int ExitStatus(const absl::Status& status) {
  const auto is_any = [&](std::initializer_list<Reason> reasons) {
    return std::any_of(reasons.begin(), reasons.end(), [&](Reason r) { return Is(status, r); });
  };
  if (status.ok()) return 0;
  if (is_any({kInvalidSpec, kUnknownDevice, kRequestIdReused, kChannelExists})) return 2;
  if (is_any({kInputNotFound, kBadInput, kInputOverLimit, kInputKillsWorker, kContentLost,
              kNotComparable, kInputChanged}))
    return 3;
  if (is_any({kNoCapacity, kNoEncoderSession, kOutOfDeviceMemory, kDeviceUnavailable, kShuttingDown,
              kNoServer, kClientLimit, kDatabaseUnavailable})) {
    return 4;
  }
  return 1;
}

}  // namespace transcoded::cli
