#include "server/daemon/jobs/finished_files.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "base/name_pattern.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "server/daemon/jobs/planned_files.h"
#include "server/daemon/jobs/publisher.h"
#include "server/daemon/storage/files.h"

namespace transcoded::jobs {
namespace {

// Shorter names first, so that numbers sort by value.
absl::StatusOr<std::vector<std::string>> ListByNumber(int folder) {
  ASSIGN_OR_RETURN(std::vector<std::string> names, storage::ListFolder(folder));
  std::sort(names.begin(), names.end(), [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  return names;
}

absl::Status StrayFile() {
  return Error(kInternal, "a worker made a file that is not part of the output");
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListFinishedFiles(const storage::Workspace& workspace,
                                                           const FinishedOutput& output,
                                                           const wire::PlanSummary& plan) {
  std::vector<std::string> planned(plan.file_names().begin(), plan.file_names().end());
  // A ladder with a target VMAF may have dropped rungs, whose files lead the plan's.
  if (const auto& made = output.result.files();
      !made.empty() && !made[0].qualities().empty() && plan.encodes_size() <= std::ssize(planned)) {
    const auto rungs_end = planned.begin() + plan.encodes_size();
    planned.erase(std::remove_if(planned.begin(), rungs_end,
                                 [&](const std::string& name) {
                                   return std::ranges::count(made, name,
                                                             &v1::OutputFile::file_name) == 0;
                                 }),
                  rungs_end);
  }
  if (!HasManyFiles(plan)) return planned;
  ASSIGN_OR_RETURN(const UniqueFd folder, OpenFinishedFolder(workspace, output.entry));
  ASSIGN_OR_RETURN(std::vector<std::string> names, ListByNumber(folder.get()));
  if (plan.packaged()) {
    for (const std::string& name : planned) std::erase(names, name);
    for (const std::string& name : names) {
      if (!IsInPackage(name, planned.back())) return StrayFile();
    }
    names.insert(names.end(), planned.begin(), planned.end());
    return names;
  }
  // An index appears after its sheets.
  if (plan.sprites()) std::erase(names, planned.front());
  if (plan.numbered_stills() && std::ssize(names) != output.result.frames()) {
    return Error(kOutputMismatch, absl::StrCat(output.result.frames(),
                                               " stills were made, but there are ", names.size()));
  }
  const std::optional<NamePattern> pattern = PatternOf(plan);
  for (const std::string& name : names) {
    if (!pattern || !pattern->Matches(name)) return StrayFile();
  }
  if (plan.sprites()) names.push_back(planned.front());
  return names;
}

absl::Status GatherStills(const storage::Workspace& workspace,
                          const std::vector<FinishedOutput>& parts, const std::string& pattern,
                          bool numbers_are_final, const std::string& into) {
  const std::optional<NamePattern> stills = NamePattern::Parse(pattern);
  // An attempt that has lost its lease, and does not know yet, may have taken some.
  const absl::Status missing = Error(kCannotSplit, "some of a part's stills are missing");
  ASSIGN_OR_RETURN(const UniqueFd all, workspace.MakeFolder(into));
  int64_t number = 0;
  for (const FinishedOutput& part : parts) {
    const UniqueFd folder = storage::OpenFolder(workspace.fd(), part.entry);
    const absl::StatusOr<std::vector<std::string>> names = ListByNumber(folder.get());
    if (!names.ok() || std::ssize(*names) != part.result.frames()) return missing;
    for (const std::string& name : *names) {
      if (!stills || !stills->Matches(name)) return StrayFile();
      const std::string final_name = stills->Name(++number);
      if (numbers_are_final && name != final_name) return missing;
      if (renameat(folder.get(), name.c_str(), all.get(), final_name.c_str()) == 0) continue;
      return errno == ENOENT ? missing : SystemError(kOutputFailed, "cannot gather the stills");
    }
  }
  return absl::OkStatus();
}

}  // namespace transcoded::jobs
