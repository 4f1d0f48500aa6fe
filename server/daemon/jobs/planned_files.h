#pragma once

#include <optional>

#include "base/name_pattern.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::jobs {

// That of an output's stills, clips or sheets of thumbnails.
inline std::optional<NamePattern> PatternOf(const transcode::worker::PlanSummary& plan) {
  return NamePattern::Parse(plan.numbered_stills() ? plan.file_names(0) : plan.numbered_files());
}

// Whether it has files that are known only once it is made.
inline bool HasManyFiles(const transcode::worker::PlanSummary& plan) {
  return plan.packaged() || PatternOf(plan);
}

}  // namespace transcoded::jobs
