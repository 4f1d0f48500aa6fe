#include "client/cli/folder_jobs.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "client/cli/digest.h"
#include "client/cli/folder_tree.h"
#include "client/cli/submit_folder.h"
#include "client/daemon_paths.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace transcoded::cli {
namespace {

namespace fs = std::filesystem;
namespace v1 = transcode::v1;

// The usual serialization puts a map's entries in an order that changes from run to run.
std::string StableBytes(const google::protobuf::Message& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream text(&bytes);
    google::protobuf::io::CodedOutputStream coded(&text);
    coded.SetSerializationDeterministic(true);
    // It fails only beyond 2 GiB, and a request that large is refused as it is sent.
    static_cast<void>(message.SerializeToCodedStream(&coded));
  }
  return bytes;
}

// By the job's own list, since renditions are not named as OUT is. A file of another size was made
// by a later job.
bool IsStillThere(const v1::Job& job, const fs::path& output) {
  return std::ranges::all_of(job.result().files(), [&](const v1::OutputFile& file) {
    const fs::path path = output.parent_path() / file.file_name();
    const bool is_whole_output = path == output && IsMediaName(path) && WitnessOf(path) == path;
    std::error_code error;
    return fs::exists(WitnessOf(path), error) &&
           (!is_whole_output || std::cmp_equal(fs::file_size(path, error), file.size_bytes()));
  });
}

}  // namespace

// Where and when a job runs is no part of them.
std::string SettingsOf(const v1::TranscodeStart& start) {
  v1::TranscodeStart settings;
  *settings.mutable_spec() = start.spec();
  *settings.mutable_inputs() = start.inputs();
  return Digest(StableBytes(settings));
}

FolderJobs::FolderJobs(const Command& command, const v1::CreateJobRequest& request,
                       const Client& planner, const JobClient& client, const CallOptions& options)
    : request_(request),
      planner_(planner),
      client_(client),
      options_(options),
      folder_(command.output),
      to_url_(!SchemeOf(command.output).empty()),
      settings_(SettingsOf(request.transcode())) {}

// The request id finds a job that is under way. One that came to nothing gives its own id to the
// next, so that running the command again retries it.
absl::StatusOr<v1::CreateJobResponse> FolderJobs::Submit(const fs::path& input,
                                                         const std::string& output,
                                                         bool redo) const {
  v1::CreateJobRequest request = request_;
  request.set_create_folders(true);
  request.set_request_id(Digest(Fingerprint(input, output)));
  while (true) {
    ASSIGN_OR_RETURN(v1::CreateJobResponse answer,
                     client_.Submit(request, input, LocateFile(output), options_));
    const v1::Job& job = answer.job();
    if (!answer.existed() || !job.has_end_time() ||
        (!redo && job.state() == v1::Job::SUCCEEDED && (to_url_ || IsStillThere(job, output)))) {
      return answer;
    }
    request.set_request_id(Digest(job.id()));
  }
}

// The output's folders are not made, so the nearest that exists stands for them.
absl::StatusOr<v1::TranscodeResult> FolderJobs::Plan(const fs::path& input,
                                                     const std::string& output) const {
  Location place = Url{output};
  if (std::error_code error; !to_url_) {
    fs::path folder = fs::absolute(output, error).parent_path();
    while (folder.has_relative_path() && !fs::exists(folder, error)) folder = folder.parent_path();
    const fs::path named = folder / fs::path(output).filename();
    // There, the name may be the input's own.
    const bool taken = fs::exists(named, error) && !fs::equivalent(named, output, error);
    place = taken ? folder / absl::StrCat(getpid(), named.extension().string()) : named;
  }
  return planner_.Transcode(request_.transcode(), input, place, options_);
}

absl::StatusOr<const v1::Job*> FolderJobs::FindEarlier(const fs::path& input,
                                                       const std::string& output) {
  if (!earlier_) RETURN_IF_ERROR(ListEarlier());
  const auto name = [](const fs::path& path) {
    return NameForDaemon(path, /*is_output=*/false).value_or("");
  };
  const auto found = earlier_.value().find(name(output));
  if (found == earlier_.value().end()) return nullptr;
  const v1::Job& job = found->second;
  const bool counts = job.transcode().input_path() == name(input) &&
                      (!job.has_end_time() || IsStillThere(job, output));
  return counts ? &job : nullptr;
}

absl::Status FolderJobs::ListEarlier() {
  const std::string folder = NameForDaemon(folder_, /*is_output=*/false).value_or("");
  std::map<std::string, v1::Job> jobs;
  v1::ListJobsRequest request;
  request.set_page_size(1000);
  do {
    ASSIGN_OR_RETURN(const v1::ListJobsResponse page, client_.List(request, options_));
    // The newest come first.
    for (const v1::Job& job : page.jobs()) {
      const std::string& path = job.transcode().output_path();
      if (path.starts_with(folder) && (!job.has_end_time() || !job.result().files().empty()))
        jobs.try_emplace(path, job);
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  earlier_ = std::move(jobs);
  return absl::OkStatus();
}

absl::StatusOr<v1::Job> FolderJobs::Get(const std::string& id) const {
  return client_.Get(id, options_);
}

absl::StatusOr<v1::Job> FolderJobs::AwaitEnd(const std::string& id) const {
  return client_.Watch(id, {}, options_);
}

absl::StatusOr<v1::Job> FolderJobs::Cancel(const std::string& id) const {
  RETURN_IF_ERROR(client_.Cancel(id, options_).status());
  return AwaitEnd(id);
}

// Released clients make the same one, so it must never change.
std::string FolderJobs::Fingerprint(const fs::path& input, const std::string& output) const {
  std::error_code error;
  const auto whole = [&](const fs::path& path) {
    return fs::absolute(path, error).lexically_normal().string();
  };
  return absl::StrJoin(std::tuple(request_.request_id(), whole(input),
                                  to_url_ ? output : whole(output), fs::file_size(input, error),
                                  fs::last_write_time(input, error).time_since_epoch().count(),
                                  StableBytes(request_.transcode())),
                       "\n");
}

}  // namespace transcoded::cli
