#include "client/cli/job_file.h"

#include <cstdio>
#include <memory>

#include "base/status_macros.h"
#include "client/failures.h"
#include "google/protobuf/util/json_util.h"
#include "nlohmann/json.hpp"

namespace transcoded::cli {
namespace {

absl::StatusOr<transcode::v1::CreateJobRequest> ParseJobFile(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             std::fclose);
  if (!file) return ErrnoFailure(kInvalidSpec, "cannot read", path);
  nlohmann::json json;
  try {
    json = nlohmann::json::parse(file.get());
  } catch (const nlohmann::json::exception& error) {
    // What comes before the bracket is the library's own number for the error.
    const std::string why = error.what();
    return Error(kInvalidSpec,
                 absl::StrCat(path, " is not JSON in UTF-8:", why.substr(why.find(']') + 1)));
  }
  transcode::v1::CreateJobRequest request;
  google::protobuf::Message* message = &request;
  if (!json.contains("transcode")) message = request.mutable_transcode();
  const auto parsed = google::protobuf::util::JsonStringToMessage(json.dump(), message);
  if (parsed.ok()) return request;
  return Error(kInvalidSpec, absl::StrCat(path, ": ", std::string(parsed.message())));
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
