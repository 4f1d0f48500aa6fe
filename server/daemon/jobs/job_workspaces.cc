#include "server/daemon/jobs/job_workspaces.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace transcoded::jobs {

std::string JobWorkspaces::NewName() { return absl::StrCat(attempt_, "-", ++names_); }

absl::Status JobWorkspaces::RemoveEarlier(const std::set<std::string>& except) const {
  return RemoveMadeBefore(attempt_, except);
}

absl::Status JobWorkspaces::RemoveAll() const { return RemoveMadeBefore(attempt_ + 1, {}); }

absl::Status JobWorkspaces::RemoveMadeBefore(int attempt,
                                             const std::set<std::string>& except) const {
  for (const std::unique_ptr<storage::Workspace>& workspace : by_output_) {
    RETURN_IF_ERROR(workspace->RemoveIf([&](const std::string& name) {
      int maker = 0;
      return absl::SimpleAtoi(name.substr(0, name.find('-')), &maker) && maker < attempt &&
             !except.contains(name);
    }));
  }
  return absl::OkStatus();
}

absl::Status JobWorkspaces::ChargeQuota(bool finished) {
  for (const std::unique_ptr<storage::Workspace>& workspace : by_output_)
    RETURN_IF_ERROR(workspace->ChargeQuota(finished));
  return absl::OkStatus();
}

}  // namespace transcoded::jobs
