#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cli/channel_arguments.h"
#include "client/cli/job_arguments.h"
#include "client/credentials.h"
#include "transcode/v1/service.pb.h"

namespace transcoded::cli {

// What the user asked for.
struct Command {
  enum class Kind {
    kHelp,
    kRun,
    kProbe,
    kDevices,
    kDrain,
    kDoctor,
    kJob,
    kPlay,
    kMeasure,
    kChannel
  };

  Kind kind = Kind::kHelp;
  std::string help;

  // Empty when none is named.
  std::string server;
  Credentials credentials;
  absl::Duration timeout = absl::InfiniteDuration();
  bool json = false;
  bool quiet = false;

  // What a private daemon may contact, beside the hosts of the input and the output.
  std::vector<std::string> allowed_hosts;

  // A path, a URL, or "-" for stdin or stdout.
  std::string input;
  std::string output;  // For `doctor`, its report, and for `score`, its chart; empty for none.
  // One for each of `start.also`.
  std::vector<std::string> further_outputs;
  transcode::v1::TranscodeStart start;
  // Make the outputs' folders, even if none of them is many files.
  bool create_folders = false;

  transcode::v1::DrainDeviceRequest drain;
  JobArguments job;
  ChannelArguments channel;
  // For `play`: how long the URL lasts, and whether it leads to the file itself.
  std::optional<absl::Duration> lifetime;
  bool as_is = false;

  std::vector<std::string> Outputs() const {
    std::vector<std::string> all{output};
    all.insert(all.end(), further_outputs.begin(), further_outputs.end());
    return all;
  }
};

// `arguments` are those after the program's name.
absl::StatusOr<Command> ParseCommandLine(const std::vector<std::string>& arguments);

}  // namespace transcoded::cli
