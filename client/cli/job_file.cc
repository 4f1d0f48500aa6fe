#include "client/cli/job_file.h"

#include <fstream>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/failures.h"
#include "google/protobuf/util/json_util.h"
#include "nlohmann/json.hpp"

namespace transcoded::cli {
namespace {

absl::StatusOr<transcode::v1::CreateJobRequest> ParseJobFile(const std::string& path) {
  // Far more than any request that a daemon accepts.
  constexpr std::streamsize kMostBytes = 1 << 20;
  std::ifstream named;
  if (path != "-") named.open(path, std::ios::binary);
  std::istream& file = path == "-" ? std::cin : named;
  std::string text(kMostBytes + 1, '\0');
  if (!file || file.read(text.data(), std::ssize(text)).bad())
    return ErrnoFailure(kInvalidSpec, "cannot read", path);
  if (file.gcount() > kMostBytes) return Error(kInvalidSpec, path + " is too large for a job file");
  text.resize(file.gcount());
  transcode::v1::CreateJobRequest request;
  google::protobuf::Message* message = &request;
  try {
    if (!nlohmann::json::parse(text).contains("transcode")) message = request.mutable_transcode();
  } catch (const nlohmann::json::exception& error) {
    // What comes before the bracket is the library's own number for the error.
    const std::string why = error.what();
    return Error(
        kInvalidSpec,
        absl::StrCat(path, " must be JSON, saved as UTF-8:", why.substr(why.find(']') + 1)));
  }
  // Unlike the other library, protobuf does not skip a byte order mark.
  const std::string json(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  const auto parsed = google::protobuf::util::JsonStringToMessage(json, message);
  if (parsed.ok()) return request;
  std::string why(parsed.message());
  absl::RemoveExtraAsciiWhitespace(&why);
  return Error(kInvalidSpec,
               absl::StrCat(path, ": ", why, "; `jobs ID --request` prints an example"));
}

// Of a TranscodeStart or a FurtherOutput, which has at most one of the three.
template <class Message>
std::string NamedOutput(const Message& message) {
  return message.output_path() + message.output_name() + message.output_url();
}

}  // namespace

absl::Status ReadJobFile(const std::string& path, Command& command) {
  ASSIGN_OR_RETURN(const transcode::v1::CreateJobRequest request, ParseJobFile(path));
  const transcode::v1::TranscodeStart& start = command.start = request.transcode();
  if (!start.input_path().empty() && !start.input_url().empty()) {
    return Error(kInvalidSpec, path + ": the input has both a path and a URL");
  }
  command.input = start.input_path() + start.input_url();
  command.output = NamedOutput(start);
  for (const transcode::v1::FurtherOutput& output : start.also()) {
    if (command.further_outputs.emplace_back(NamedOutput(output)).empty()) {
      return Error(kInvalidSpec, path + ": each of `also` needs an outputPath or an outputUrl");
    }
  }
  command.create_folders = request.create_folders();
  JobArguments& job = command.job;
  job.request_id = request.request_id();
  job.webhook = request.webhook_url();
  if (request.has_retention()) job.retention = absl::StrCat(request.retention().seconds());
  for (const auto& [name, value] : request.labels()) {
    if (name.find('=') != std::string::npos) {
      return Error(kInvalidSpec, path + ": a label's name cannot hold '='");
    }
    job.labels.push_back(absl::StrCat(name, "=", value));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> JobFileOf(const transcode::v1::Job& job) {
  transcode::v1::CreateJobRequest request;
  *request.mutable_transcode() = job.transcode();
  *request.mutable_labels() = job.labels();
  *request.mutable_retention() = job.retention();
  request.set_webhook_url(job.webhook().url());
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  std::string text;
  const auto printed = google::protobuf::util::MessageToJsonString(request, &text, options);
  if (printed.ok()) return text;
  return Error(kInternal, std::string(printed.message()));
}

}  // namespace transcoded::cli
