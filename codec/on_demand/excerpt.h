#pragma once

#include <string>

#include "codec/chain/placement.h"
#include "codec/pipeline/input.h"
#include "codec/pipeline/report.h"

namespace transcoded::on_demand {

// One of the files that the listings promise.
struct Excerpt {
  // As in the outline.
  size_t stream = 0;
  bool copied = false;
  // From 1. Zero is the initialisation segment, whose range is empty.
  int64_t number = 0;
  TimeRange range;
  bool last = false;
  std::string file_name;
};

// Runs on the caller's thread. Any number may run at once.
absl::StatusOr<pipeline::Report> MakeExcerpt(media::ByteSource& bytes,
                                             media::Destination& destination,
                                             const pipeline::JobDescription& job,
                                             const chain::StagePlacement& placement,
                                             media::ProgressTracker& tracker,
                                             const Excerpt& excerpt);

}  // namespace transcoded::on_demand
