#include "client/daemon_paths.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/status_macros.h"
#include "client/boot_id.h"
#include "client/connection.h"
#include "client/utf8.h"
#include "transcode/v1/service.grpc.pb.h"

namespace transcoded {

namespace fs = std::filesystem;
namespace v1 = transcode::v1;

// Links are left to the daemon, which may be on another machine, unless ".." depends on them.
absl::StatusOr<std::string> NameForDaemon(const Location& location, bool is_output) {
  const auto* url = std::get_if<Url>(&location);
  const auto* given = std::get_if<fs::path>(&location);
  if (url == nullptr && given == nullptr) {
    return Error(
        kInvalidSpec,
        "the daemon opens this itself, so it must be a file or a URL; for a pipe, use `run`");
  }
  std::error_code error;
  fs::path path = url ? fs::path() : fs::absolute(*given, error);
  // The daemon would replace a link, where `run` writes through it.
  if (std::count(path.begin(), path.end(), "..") > 0 ||
      (is_output && fs::is_symlink(path, error))) {
    path = fs::weakly_canonical(path, error);
  }
  const std::string name = url ? url->text : path.lexically_normal().string();
  if (name.empty()) return Error(kInvalidSpec, "a file's name is empty, or cannot be resolved");
  if (IsUtf8(name)) return name;
  return Error(kInvalidSpec, "the daemon needs names in UTF-8; rename the file, or use `run`");
}

absl::Status CheckSeen(const Connection& connection, const std::string& path, bool is_input,
                       const CallOptions& options) {
  v1::StatPathsRequest request;
  request.add_paths(path);
  v1::StatPathsResponse response;
  ClientCall call(connection, options, kQuickCallLimit);
  RETURN_IF_ERROR(call.Explain(v1::TranscodeService::Stub(connection.channel)
                                   .StatPaths(call.context(), request, &response)));
  const v1::PathStatus seen = response.paths().empty() ? v1::PathStatus() : response.paths(0);

  struct stat own{};
  if (stat(path.c_str(), &own) != 0) {
    // It may exist only where the daemon is.
    return seen.accessible() || !is_input ? absl::OkStatus()
                                          : ErrnoFailure(kInputNotFound, "cannot read", path);
  }
  // Another machine's numbers say nothing about shared storage.
  const bool other_file = seen.boot_id() == BootId() &&
                          (own.st_ino != seen.inode() || own.st_dev != seen.device_number());
  if (!seen.accessible() || other_file) {
    return Error(kPathNotAllowed,
                 absl::StrCat("the daemon cannot see ", path,
                              "; use a place that it may read under one of its --media-root "
                              "folders, or a URL, or use `run`, which sends the files"));
  }
  if (is_input || seen.writable()) return absl::OkStatus();
  return Error(kOutputFailed, absl::StrCat("the daemon's user may not write in ", path));
}

absl::Status NameOutputsForDaemon(const Connection& connection,
                                  const std::vector<Location>& outputs, v1::TranscodeStart& start,
                                  const CallOptions& options) {
  const auto name = [&](const Location& output, auto& message) -> absl::Status {
    ASSIGN_OR_RETURN(const std::string to, NameForDaemon(output, /*is_output=*/true));
    if (std::holds_alternative<Url>(output)) {
      message.set_output_url(to);
      return absl::OkStatus();
    }
    message.set_output_path(to);
    return CheckSeen(connection, fs::path(to).parent_path(), /*is_input=*/false, options);
  };
  RETURN_IF_ERROR(name(outputs.front(), start));
  for (int i = 0; i < start.also_size(); ++i) {
    RETURN_IF_ERROR(name(outputs[i + 1], *start.mutable_also(i)));
  }
  return absl::OkStatus();
}

}  // namespace transcoded
