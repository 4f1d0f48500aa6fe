#include "server/daemon/jobs/job_publisher.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"

namespace transcoded::jobs {

absl::StatusOr<JobPublisher> JobPublisher::Open(const PublishContext& context,
                                                const std::vector<JobOutput>& outputs) {
  JobPublisher publisher;
  for (const JobOutput& output : outputs) {
    ASSIGN_OR_RETURN(publisher.by_output_.emplace_back(), OpenPublisher(context, output));
  }
  return publisher;
}

absl::Status JobPublisher::Publish(const JobWorkspaces& workspaces,
                                   const std::vector<stored::StagedOutput>& files,
                                   const v1::TranscodeResult& result, Journal& journal) {
  const int count = static_cast<int>(by_output_.size());
  std::vector<stored::StagedOutput> staged(count);
  bool abort = true;
  const absl::Cleanup abort_all = [&] {
    for (int i = 0; abort && i < count; ++i) by_output_[i]->Abort(workspaces[i], staged[i]);
  };
  // What appears at once goes last, when little else can still fail.
  for (const bool appears : {false, true}) {
    for (int i = 0; i < count; ++i) {
      if (by_output_[i]->publishes_when_staged() != appears) continue;
      if (appears) RETURN_IF_ERROR(journal.ConfirmLease());
      ASSIGN_OR_RETURN(staged[i], by_output_[i]->Stage(workspaces[i], files[i]));
    }
  }
  if (std::ranges::all_of(by_output_, &Publisher::publishes_when_staged)) return absl::OkStatus();
  abort = !journal.durable();
  RETURN_IF_ERROR(journal.RecordPublication(result, staged));
  RETURN_IF_ERROR(Commit(workspaces, staged));
  abort = false;
  return absl::OkStatus();
}

absl::Status JobPublisher::Commit(const JobWorkspaces& workspaces,
                                  const std::vector<stored::StagedOutput>& staged) {
  // Folders go first, since only their commits can be undone.
  for (const bool folders : {true, false}) {
    for (int i = 0; i < std::ssize(by_output_); ++i) {
      if ((by_output_[i]->folder() != nullptr) != folders) continue;
      RETURN_IF_ERROR(by_output_[i]->Commit(workspaces[i], staged[i]));
    }
  }
  return absl::OkStatus();
}

}  // namespace transcoded::jobs
