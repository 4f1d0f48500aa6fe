#include "client/cli/command_line.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "client/cli/argument_groups.h"
#include "client/cli/flag_parser.h"
#include "client/cli/job_file.h"

namespace transcoded::cli {
namespace {

template <typename Text>
void DefaultTo(const char* variable, Text& value) {
  if (const char* text = std::getenv(variable); text != nullptr && value.empty()) value = text;
}

// What stands before the flags of a further output. With IN and OUT in their places, a stray word
// is an error and not a new name for either. Empty for a command that has one output at most.
std::vector<std::string> WordsBeforeFurtherFlags(const Command& command) {
  if (command.kind == Command::Kind::kRun) return {"run", "IN", "OUT"};
  if (command.kind == Command::Kind::kJob && command.job.verb == JobArguments::Verb::kSubmit)
    return {"submit", "IN", "OUT"};
  if (command.kind == Command::Kind::kChannel &&
      command.channel.verb == ChannelArguments::Verb::kCreate) {
    return {"channel", "create", "NAME", "IN", "OUT"};
  }
  return {};
}

absl::Status CheckChannelCommand(const Command& command, const ArgumentGroups& groups) {
  if (groups.job_file) return Error(kInvalidSpec, "only run and submit take --job");
  if (command.start.validate_only())
    return Error(kInvalidSpec, "a channel has no dry run; try `run --live --dry-run`");
  if (command.input == "-" || command.output == "-")
    return Error(kInvalidSpec,
                 "a channel outlives this command, so it cannot use pipes; use `run --live`");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Command> ParseCommandLine(const std::vector<std::string>& arguments) {
  Command command;
  ASSIGN_OR_RETURN(const ArgumentGroups groups, GroupByOutput(arguments));
  if (groups.job_file) RETURN_IF_ERROR(ReadJobFile(*groups.job_file, command));
  const absl::Status parsed =
      ParseFlags(groups.first, command, command.output, *command.start.mutable_spec());
  if (absl::StrContains(parsed.message(), " is required") &&
      (groups.job_file || !groups.further.empty())) {
    return Error(
        kInvalidSpec,
        absl::StrCat(parsed.message(), groups.job_file
                                           ? ", or give the job file an inputPath and an outputPath"
                                           : "; IN and OUT go before --also"));
  }
  RETURN_IF_ERROR(parsed);
  if (command.kind == Command::Kind::kHelp) return command;
  const std::vector<std::string> first_words = WordsBeforeFurtherFlags(command);
  if ((groups.job_file || !groups.further.empty()) && first_words.empty()) {
    return Error(kInvalidSpec,
                 "only run and submit take --also and --job, and channel create --also");
  }
  if (groups.job_file == "-" && command.input == "-") {
    return Error(kInvalidSpec, "standard input cannot be both the job file and IN");
  }
  for (const auto& [output, flags] : groups.further) {
    std::vector<std::string> words = first_words;
    words.insert(words.end(), flags.begin(), flags.end());
    const transcode::v1::TranscodeSpec before = command.start.spec();
    std::string placeholder;
    const std::string input = command.input;
    const std::string name = command.channel.name;
    RETURN_IF_ERROR(
        ParseFlags(words, command, placeholder, *command.start.add_also()->mutable_spec()));
    RETURN_IF_ERROR(CheckSourceFlagsAgree(before, command.start.spec()));
    command.input = input;
    command.channel.name = name;
    command.further_outputs.push_back(output);
  }
  if (command.kind == Command::Kind::kChannel)
    RETURN_IF_ERROR(CheckChannelCommand(command, groups));
  if (std::ranges::count(command.further_outputs, "-") > 0) {
    return Error(kInvalidSpec, "only the first output can go to stdout");
  }
  DefaultTo("TRANSCODE_SERVER", command.server);
  DefaultTo("TRANSCODE_TOKEN", command.credentials.token);
  DefaultTo("TRANSCODE_TLS_CA", command.credentials.tls_ca);
  DefaultTo("TRANSCODE_TLS_CERT", command.credentials.tls_cert);
  DefaultTo("TRANSCODE_TLS_KEY", command.credentials.tls_key);
  if (command.kind == Command::Kind::kRun && command.output == "-" &&
      command.start.spec().container() == transcode::v1::CONTAINER_UNSPECIFIED) {
    return Error(kInvalidSpec, "writing to stdout needs --format");
  }
  const transcode::v1::TranscodeSpec& spec = command.start.spec();
  if (command.output == "-" &&
      (spec.has_ladder() || spec.container() == transcode::v1::CONTAINER_HLS ||
       spec.container() == transcode::v1::CONTAINER_DASH)) {
    return Error(kInvalidSpec,
                 "a ladder, HLS and DASH are many files, so they cannot go to stdout");
  }
  if (command.output == "-" && (spec.only_if_smaller() || !spec.skip_codecs().empty())) {
    return Error(kInvalidSpec, "an input that is skipped would leave stdout empty: name a file");
  }
  if (command.output == "-" && spec.has_sprite_interval()) {
    return Error(kInvalidSpec, "sprites are many files, so they cannot go to stdout");
  }
  return command;
}

}  // namespace transcoded::cli
