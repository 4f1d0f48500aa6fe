#include "client/cli/submit_folder.h"

#include <openssl/sha.h>
#include <sys/stat.h>

#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "base/errors.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "client/cli/commands.h"
#include "client/cli/folder_tree.h"
#include "client/cli/json.h"
#include "client/cli/text.h"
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

// An output of many files gets a folder to itself.
std::string OutputEnding(const v1::TranscodeSpec& spec) {
  const char* still = spec.frame_rate() > 0 || spec.frame_count() > 0 ? "/%05d" : "";
  const bool clips = spec.has_clip_duration() || spec.clip_by_shot();
  switch (spec.container()) {
    case v1::CONTAINER_UNSPECIFIED:
      if (spec.has_sprite_interval() && !spec.has_ladder()) return "/thumbs.vtt";
      return spec.has_ladder() ? "/index.m3u8" : clips ? "/%05d.mp4" : ".mp4";
    case v1::CONTAINER_HLS:
      return "/index.m3u8";
    case v1::CONTAINER_DASH:
      return "/index.mpd";
    case v1::CONTAINER_SHOTS:
      return ".json";
    case v1::CONTAINER_JPEG:
      return absl::StrCat(still, ".jpg");
    case v1::CONTAINER_PNG:
      return absl::StrCat(still, ".png");
    default:
      const std::string name = absl::AsciiStrToLower(v1::Container_Name(spec.container()));
      return absl::StrCat(spec.has_ladder()            ? "/index."
                          : clips                      ? "/%05d."
                          : spec.has_sprite_interval() ? "/thumbs."
                                                       : ".",
                          absl::StripPrefix(name, "container_"));
  }
}

std::string Digest(const std::string& text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return absl::BytesToHexString(digest.substr(0, 16));
}

// Whether it is one file's own fault, so that the others may still be submitted.
bool IsFileFailure(const absl::Status& status) {
  return Is(status, kInputNotFound) || Is(status, kInvalidSpec) || Is(status, kOutputFailed) ||
         Is(status, kPathNotAllowed) || Is(status, kContentLost);
}

class FolderSubmission {
 public:
  FolderSubmission(const Command& command, const v1::CreateJobRequest& request,
                   const Client& planner, const JobClient& client, const CallOptions& options)
      : command_(command),
        request_(request),
        planner_(planner),
        client_(client),
        options_(options),
        to_url_(!SchemeOf(command.output).empty()) {}

  absl::Status Run() {
    RETURN_IF_ERROR(CheckOutputFolder());
    ASSIGN_OR_RETURN(const FolderTree tree,
                     FolderTree::Read(command_.input, command_.output,
                                      OutputEnding(request_.transcode().spec())));
    if (tree.entries.empty()) {
      return Error(kInputNotFound, "there is no video file under " + command_.input);
    }
    RETURN_IF_ERROR(SubmitAll(tree));
    Remark(command_,
           absl::StrCat(queued_, command_.start.validate_only() ? " to queue, " : " queued, ",
                        under_way_, " under way, ", done_, " done already, ", tree.ignored,
                        " other files ignored"));
    if (!command_.json) return absl::OkStatus();
    return PrintOutcome(
        command_, absl::StrCat("{\"jobs\":[", absl::StrJoin(jobs_, ","), "],\"queued\":", queued_,
                               ",\"under_way\":", under_way_, ",\"done\":", done_,
                               ",\"ignored\":", tree.ignored, "}\n"));
  }

 private:
  absl::Status CheckOutputFolder() const {
    std::error_code error;
    if (to_url_ ? SchemeOf(command_.output) != "s3"
                : fs::exists(command_.output, error) && !fs::is_directory(command_.output, error)) {
      return Error(kInvalidSpec, "IN is a folder, so OUT must be a folder or an s3:// prefix");
    }
    if (const fs::path name = fs::path(command_.output).filename();
        !fs::exists(command_.output, error) && (NamesPackage(name.native()) || IsMediaName(name))) {
      return Error(kInvalidSpec,
                   "IN is a folder, so OUT must be one too; --format picks the kind of file");
    }
    if (!fs::equivalent(command_.input, command_.output, error)) return absl::OkStatus();
    return Error(kInvalidSpec, "the output is the same folder as the input");
  }

  absl::Status SubmitAll(const FolderTree& tree) {
    constexpr int kMostFailuresInARow = 10;
    absl::Status first;
    int failures = 0;
    int in_a_row = 0;
    for (const FolderTree::Entry& entry : tree.entries) {
      absl::Status status = SubmitOne(entry);
      in_a_row = status.ok() ? 0 : in_a_row + 1;
      if (status.ok()) continue;
      if (!IsFileFailure(status) || in_a_row == kMostFailuresInARow) return status;
      Remark(command_, absl::StrCat(entry.input.string(), ": ", status.message()));
      first.Update(status);
      ++failures;
    }
    if (first.ok()) return first;
    return Error({first.code(), ReasonOf(first).c_str()},
                 absl::StrCat(failures, " of ", tree.entries.size(),
                              " files were not submitted; the first: ", first.message()));
  }

  absl::Status SubmitOne(const FolderTree::Entry& entry) {
    const fs::path input = command_.input / entry.input;
    const std::string output =
        absl::StrCat(absl::StripSuffix(command_.output, "/"), "/", entry.output.string());
    if (IsDone(input, output)) return Count(done_, nullptr);
    if (command_.start.validate_only()) {
      RETURN_IF_ERROR(TryPlanning(input, output));
      Remark(command_, input.string() + " -> " + output);
      return Count(queued_, nullptr);
    }
    // The request id finds a job that is under way. One that came to nothing gives its own id to
    // the next, so that running the command again retries it.
    v1::CreateJobRequest request = request_;
    request.set_create_folders(true);
    request.set_request_id(Digest(Fingerprint(input, output)));
    while (true) {
      ASSIGN_OR_RETURN(const v1::CreateJobResponse answer,
                       client_.Submit(request, input, LocateFile(output), options_));
      const v1::Job& job = answer.job();
      if (!answer.existed()) return Count(queued_, &job);
      if (!job.has_end_time()) return Count(under_way_, &job);
      if (job.state() == v1::Job::SUCCEEDED && (to_url_ || IsStillThere(job, output))) {
        return Count(done_, nullptr);
      }
      request.set_request_id(Digest(job.id()));
    }
  }

  // The output's folders are not made, so the nearest that exists stands for them.
  absl::Status TryPlanning(const fs::path& input, const std::string& output) const {
    Location place = Url{output};
    if (std::error_code error; !to_url_) {
      fs::path folder = fs::absolute(output, error).parent_path();
      while (folder.has_relative_path() && !fs::exists(folder, error))
        folder = folder.parent_path();
      const fs::path named = folder / fs::path(output).filename();
      // There, the name may be the input's own.
      const bool taken = fs::exists(named, error) && !fs::equivalent(named, output, error);
      place = taken ? folder / absl::StrCat(getpid(), named.extension().string()) : named;
    }
    absl::Status planned =
        planner_.Transcode(request_.transcode(), input, place, options_).status();
    if (!Is(planned, kBadInput) && !Is(planned, kInputOverLimit)) return planned;
    // Such a file is queued like any other, and fails only its own job.
    Remark(command_, absl::StrCat(input.string(), " will fail: ", planned.message()));
    return absl::OkStatus();
  }

  std::string Fingerprint(const fs::path& input, const std::string& output) const {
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

  // Of numbered stills or clips, the first.
  static fs::path WitnessOf(const fs::path& output) {
    if (output.stem() != "%05d") return output;
    return output.parent_path() / ("00001" + output.extension().string());
  }

  bool IsDone(const fs::path& input, const std::string& output) const {
    struct stat made{};
    struct stat source{};
    if (to_url_ || stat(WitnessOf(output).c_str(), &made) != 0 ||
        stat(input.c_str(), &source) != 0) {
      return false;
    }
    // A file that is moved or copied in keeps its old modification time, but not its change time.
    return absl::TimeFromTimespec(made.st_mtim) >=
           std::max(absl::TimeFromTimespec(source.st_mtim), absl::TimeFromTimespec(source.st_ctim));
  }

  // By the job's own list, since renditions are not named as OUT is.
  static bool IsStillThere(const v1::Job& job, const fs::path& output) {
    std::error_code error;
    const auto& files = job.result().files();
    return std::all_of(files.begin(), files.end(), [&](const v1::OutputFile& file) {
      return fs::exists(WitnessOf(output.parent_path() / file.file_name()), error);
    });
  }

  absl::Status Count(int& counter, const v1::Job* job) {
    ++counter;
    if (job == nullptr) return absl::OkStatus();
    if (!command_.json) return PrintOutcome(command_, Printable(job->id()) + "\n");
    jobs_.emplace_back(absl::StripTrailingAsciiWhitespace(ToJson(*job)));
    return absl::OkStatus();
  }

  const Command& command_;
  const v1::CreateJobRequest& request_;
  // For a dry run.
  const Client& planner_;
  const JobClient& client_;
  const CallOptions& options_;
  const bool to_url_;
  std::vector<std::string> jobs_;  // As JSON.
  int queued_ = 0;
  int under_way_ = 0;
  int done_ = 0;
};

}  // namespace

absl::Status SubmitFolder(const Command& command, const v1::CreateJobRequest& request,
                          const Client& planner, const JobClient& client,
                          const CallOptions& options) {
  return FolderSubmission(command, request, planner, client, options).Run();
}

Location LocateFile(const std::string& name) {
  if (SchemeOf(name).empty()) return fs::path(name);
  return Url{name};
}

void Remark(const Command& command, const std::string& text) {
  if (!command.quiet && !command.json) std::fprintf(stderr, "%s\n", Printable(text).c_str());
}

}  // namespace transcoded::cli
