#pragma once

#include <optional>
#include <vector>

#include "server/daemon/jobs/finished_files.h"
#include "server/daemon/jobs/job_workspaces.h"
#include "server/daemon/jobs/journal.h"
#include "server/daemon/jobs/size_search.h"

namespace transcoded::jobs {

// Holds a job's outputs to their maximum sizes, by giving each a quality in its spec. All of an
// output has the same one, so its hard parts get the bits. Not thread-safe.
class SizeLimits {
 public:
  // Both must outlive this, and the job must have its plans. Chooses the qualities to begin with.
  SizeLimits(Job& job, Journal& journal);

  // Goes on to the qualities that the job's earlier attempts had come to.
  absl::Status Resume();

  // Measures the finished files. False means that the qualities have changed, that the journal has
  // no task left, and that the job must be encoded again. Fails if an output cannot fit.
  absl::StatusOr<bool> Accept(const JobWorkspaces& workspaces,
                              std::vector<FinishedOutput>& outputs);

 private:
  struct Limit {
    int output = 0;
    int64_t bytes = 0;
    QualityScale scale;
    // What the client asked for, at most one of them.
    std::optional<double> quality;
    std::optional<double> target_vmaf;
    // What the hardest shot took to reach the target, if there were several.
    std::optional<double> hardest_quality;
    // Unset while the target is followed.
    std::optional<SizeSearch> search;
  };

  // Both return whether it is accepted.
  absl::StatusOr<bool> Judge(const stored::RejectedEncode& encode);
  absl::StatusOr<bool> JudgeFile(Limit& limit, const stored::RejectedEncode::File& file) const;
  void SetQuality(const Limit& limit);
  absl::Status Explain(const Limit& limit, v1::TranscodeResult& result) const;

  Job& job_;
  Journal& journal_;
  std::vector<Limit> limits_;
};

}  // namespace transcoded::jobs
