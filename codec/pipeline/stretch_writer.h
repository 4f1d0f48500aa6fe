#pragma once

#include <vector>

#include "codec/pipeline/part_file.h"
#include "codec/pipeline/stretch_searcher.h"
#include "codec/pipeline/target_quality.h"

namespace transcoded::pipeline {

// Puts the best trials of one stretch after another into a part's file.
class StretchWriter {
 public:
  // Both must outlive this.
  StretchWriter(const TargetPart& part, media::ProgressTracker& tracker);

  // The winners are by variant.
  absl::Status Append(TimeRange time, std::vector<BestTrial> winners);
  absl::StatusOr<Report> Finish();

 private:
  absl::Status Open(const std::vector<BestTrial>& winners);
  absl::Status MatchHeaders(size_t variant, TrialEncode& encode);
  void Account(size_t variant, TimeRange time, const BestTrial& winner);
  absl::Status Interleave(std::vector<BestTrial>& winners);

  const TargetPart& part_;
  // Both are by variant. The parameters are the first stretch's.
  std::vector<PartFindings> findings_;
  std::vector<media::ParametersPtr> parameters_;
  TaskOutput output_;
  Report& report_;
  bool list_is_cut_ = false;
};

}  // namespace transcoded::pipeline
