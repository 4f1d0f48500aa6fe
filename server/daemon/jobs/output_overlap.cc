#include "server/daemon/jobs/output_overlap.h"

#include <sys/stat.h>

#include <optional>
#include <set>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/name_pattern.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/common/remote/remote_object.h"
#include "server/daemon/jobs/planned_files.h"
#include "server/daemon/storage/media_roots.h"

namespace transcoded::jobs {
namespace {

// The same for every way to name the output's folder.
absl::StatusOr<std::string> FolderIdentity(const Services& services, const JobOutput& output) {
  if (output.destination == JobOutput::kClient) return absl::StrCat("client ", output.index);
  if (output.destination == JobOutput::kUrl) {
    ASSIGN_OR_RETURN(const remote::RemoteObject target,
                     remote::RemoteObject::Parse(services.remote, output.location));
    return "url " + target.Sibling("file").Identity();
  }
  ASSIGN_OR_RETURN(const storage::OutputFolder folder,
                   services.roots.OpenFolderOf(output.location));
  struct stat info{};
  if (fstat(folder.fd.get(), &info) != 0) return SystemError(kOutputFailed, folder.path.string());
  return absl::StrCat("folder ", info.st_dev, " ", info.st_ino);
}

// A pattern is stood for by a number of each length.
std::set<std::string> SampleNames(const wire::PlanSummary& files) {
  const std::optional<NamePattern> pattern = PatternOf(files);
  if (!pattern) return {files.file_names().begin(), files.file_names().end()};
  std::set<std::string> names;
  if (files.sprites()) names.insert(files.file_names(0));
  for (int64_t number = 1; number <= 1'000'000'000; number *= 10)
    names.insert(pattern->Name(number));
  return names;
}

// A file of `other` that `files` could write too.
std::optional<std::string> FindShared(const wire::PlanSummary& files,
                                      const wire::PlanSummary& other) {
  const std::set<std::string> names = SampleNames(files);
  const std::optional<NamePattern> pattern = PatternOf(files);
  for (const std::string& name : SampleNames(other)) {
    if (names.contains(name) || (pattern && pattern->Matches(name)) ||
        (files.packaged() && IsInPackage(name, *files.file_names().rbegin()))) {
      return name;
    }
  }
  return std::nullopt;
}

}  // namespace

PlanSummaries ExpectedFiles(const std::vector<JobOutput>& outputs) {
  PlanSummaries guesses;
  for (const JobOutput& output : outputs) {
    wire::PlanSummary& files = *guesses.Add();
    files.add_file_names(output.name);
    files.set_packaged(NamesPackage(output.name));
    for (const char* extension : {".jpg", ".jpeg", ".png"}) {
      if (absl::EndsWithIgnoreCase(output.name, extension)) files.set_numbered_stills(true);
    }
  }
  return guesses;
}

absl::Status CheckNoOverlap(const Services& services, const std::vector<JobOutput>& outputs,
                            const PlanSummaries& files) {
  if (outputs.size() < 2) return absl::OkStatus();
  std::vector<std::string> folders;
  for (const JobOutput& output : outputs) {
    ASSIGN_OR_RETURN(folders.emplace_back(), FolderIdentity(services, output));
  }
  for (const JobOutput& one : outputs) {
    for (const JobOutput& other : outputs) {
      if (&one == &other || folders[one.index] != folders[other.index]) continue;
      if (const auto name = FindShared(files[one.index], files[other.index])) {
        return Error(kInvalidSpec, absl::StrCat("the outputs ", one.label(), " and ", other.label(),
                                                " could both write ", *name));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace transcoded::jobs
