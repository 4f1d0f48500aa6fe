#include "server/daemon/jobs/serve.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/utf8.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/file_input.h"
#include "server/daemon/jobs/file_job.h"
#include "server/daemon/jobs/live_job.h"
#include "server/daemon/storage/media_roots.h"

namespace transcoded::jobs {
namespace {

constexpr int kMaxStatPaths = 16;
constexpr int kMaxListedFiles = 1000;

absl::StatusOr<v1::TranscodeResult> Transcode(const Services& services, Call& call,
                                              v1::TranscodeStart start) {
  ASSIGN_OR_RETURN(Job job, Job::Create(services, call, std::move(start)));
  return job.start().spec().live() ? RunLiveJob(job) : RunFileJob(job);
}

void LogEnd(const std::string& input, const absl::StatusOr<v1::TranscodeResult>& result) {
  const std::string job = absl::StrCat("the job (", input.empty() ? "upload" : input, ")");
  if (result.ok()) {
    Log(LogLevel::kInfo, job, result->has_plan() ? " was planned" : " is done", ": ",
        result->frames(), " frames on ", absl::StrJoin(result->devices(), ", "));
  } else {
    Log(Is(result.status(), kInternal) ? LogLevel::kError : LogLevel::kInfo, job, " ended with ",
        ReasonOf(result.status()), ": ", result.status().message());
  }
}

}  // namespace

absl::Status ServeTranscode(const Services& services, Caller& caller,
                            std::shared_ptr<system::Waker> waker, std::string client) {
  Call call(caller, std::move(waker), services.limits.client_timeout, std::move(client));
  ASSIGN_OR_RETURN(const std::optional<v1::TranscodeRequest> first, call.Read());
  if (!first || !first->has_start())
    return Error(kInvalidSpec, "the first message must be `start`");
  absl::StatusOr<v1::TranscodeResult> result = Transcode(services, call, first->start());
  // Without a scheme, a mistyped URL would pass for a path and keep its secrets.
  const std::string& url = first->start().input_url();
  const auto redact = first->start().spec().live() ? RedactLiveUrl : RedactUrl;
  LogEnd(SchemeOf(url).empty() ? first->start().input_path() : redact(url), result);
  v1::TranscodeResponse response;
  ASSIGN_OR_RETURN(*response.mutable_result(), std::move(result));
  return call.Write(std::move(response));
}

absl::StatusOr<v1::ProbeResponse> ServeProbe(const Services& services, Caller& caller,
                                             std::shared_ptr<system::Waker> waker,
                                             std::string client) {
  Call call(caller, std::move(waker), services.limits.client_timeout, std::move(client));
  RETURN_IF_ERROR(services.fleet.CheckQueueNotFull());
  ASSIGN_OR_RETURN(const std::optional<v1::TranscodeRequest> first, call.Read());
  FileInput input(services);
  RETURN_IF_ERROR(first && first->has_start() ? input.Open(first->start(), call)
                                              : input.Receive(call, first ? first->input() : ""));
  wire::Command command;
  command.mutable_inspect();
  Task inspection(
      services.fleet, call.waker(), std::move(command),
      {.client = call.client(), .remote_input = input.fd() < 0}, [&] { return input.ForTask(); },
      UrlRenewer(services, call, first ? first->start().input_url() : ""),
      services.limits.capacity_timeout);
  RETURN_IF_ERROR(RunToEnd(inspection, call));
  v1::ProbeResponse response;
  *response.mutable_media() = inspection.done().inspection().media();
  return response;
}

absl::StatusOr<v1::StatPathsResponse> ServeStatPaths(const Services& services,
                                                     const v1::StatPathsRequest& request) {
  if (request.paths_size() > kMaxStatPaths) {
    return Error(kInvalidSpec, absl::StrCat("ask about at most ", kMaxStatPaths, " paths"));
  }
  std::string boot_id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot_id;
  v1::StatPathsResponse response;
  for (const std::string& path : request.paths()) {
    v1::PathStatus& status = *response.add_paths();
    if (const std::optional<storage::PathIdentity> identity = services.roots.Identify(path)) {
      status.set_accessible(true);
      status.set_device_number(identity->device_number);
      status.set_inode(identity->inode);
      status.set_boot_id(boot_id);
      status.set_writable(identity->writable);
    }
  }
  return response;
}

absl::StatusOr<v1::ListFilesResponse> ServeListFiles(const Services& services,
                                                     const v1::ListFilesRequest& request) {
  if (request.page_size() < 0) return Error(kInvalidSpec, "the page size is negative");
  const int page_size =
      request.page_size() == 0 ? kMaxListedFiles : std::min(request.page_size(), kMaxListedFiles);
  ASSIGN_OR_RETURN(const std::set<std::string> paths, services.roots.List(request.path()));
  v1::ListFilesResponse page;
  // A token is the last path of its page, so files that come and go do not shift the next.
  for (auto path = paths.upper_bound(request.page_token()); path != paths.end(); ++path) {
    const std::optional<storage::PathIdentity> identity = services.roots.Identify(*path);
    if (!identity || !utf8::is_valid(path->begin(), path->end())) continue;
    if (page.entries_size() == page_size) {
      page.set_next_page_token(page.entries(page_size - 1).path());
      break;
    }
    v1::FileEntry& entry = *page.add_entries();
    entry.set_path(*path);
    entry.set_folder(identity->folder);
    entry.set_size_bytes(identity->size_bytes);
  }
  return page;
}

}  // namespace transcoded::jobs
