#include "server/jobs/job_output.h"

#include <algorithm>
#include <utility>

#include "base/name_pattern.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "server/storage/files.h"

namespace transcoded {
namespace {

constexpr size_t kChunkBytes = 256 << 10;

}  // namespace

absl::Status JobOutput::Open() {
  if (!job_.start().has_output_path()) return absl::OkStatus();
  ASSIGN_OR_RETURN(folder_, job_.services().roots.OpenFolderOf(job_.start().output_path()));
  return absl::OkStatus();
}

absl::Status JobOutput::Check(const std::string& name) const {
  return folder_ ? CheckReplaceable(*folder_, name, input_.fd()) : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Workspace>> JobOutput::NewWorkspace() const {
  StateDir& state = job_.services().state;
  return folder_ ? Workspace::Inside(*folder_, state) : Workspace::InSpool(state);
}

absl::Status JobOutput::Deliver(const Workspace& workspace) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, FilesIn(workspace));
  for (const std::string& name : names) RETURN_IF_ERROR(Check(name));
  if (folder_) return workspace.Publish(names);
  for (const std::string& name : names) RETURN_IF_ERROR(SendFile(workspace, name));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> JobOutput::FilesIn(const Workspace& workspace) const {
  const wire::Outline& outline = job_.outline();
  std::vector<std::string> planned(outline.file_names().begin(), outline.file_names().end());
  if (!outline.numbered_stills() && !outline.packaged()) return planned;

  const std::optional<NamePattern> stills = NamePattern::Parse(planned.front());
  ASSIGN_OR_RETURN(std::vector<std::string> names, ListFolder(workspace.fd()));
  if (outline.packaged()) {
    for (const std::string& name : planned) std::erase(names, name);
  }
  for (const std::string& name : names) {
    if (outline.packaged() ? !IsInPackage(name, planned.back())
                           : !stills || !stills->Matches(name)) {
      return Error(kInternal, "a worker made a file that is not part of the output");
    }
  }
  std::sort(names.begin(), names.end(), [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  if (outline.packaged()) names.insert(names.end(), planned.begin(), planned.end());
  return names;
}

absl::Status JobOutput::SendFile(const Workspace& workspace, const std::string& name) const {
  ASSIGN_OR_RETURN(const UniqueFd file, workspace.OpenFile(name));
  for (bool first = true;; first = false) {
    std::string bytes(kChunkBytes, '\0');
    const ssize_t size = read(file.get(), bytes.data(), bytes.size());
    if (size < 0) return SystemError(kOutputFailed, "cannot read the finished output");
    if (size == 0 && !first) return absl::OkStatus();
    bytes.resize(size);
    RETURN_IF_ERROR(job_.call().Write(OutputMessage(name, std::move(bytes))));
  }
}

}  // namespace transcoded
