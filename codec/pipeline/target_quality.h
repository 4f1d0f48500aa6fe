#pragma once

// Encodes the outputs that have a target VMAF.

#include <span>
#include <string>
#include <vector>

#include "codec/pipeline/pass.h"

namespace transcoded::pipeline {

// Makes a video part stretch by stretch, each from the best of its trial encodes. The pass has an
// encoder for each of the plan's variants.
struct TargetPart {
  const plan::Request& request;
  const plan::Plan& plan;
  const PartRange& range;
  media::Destination& destination;
  std::string file_name;
  bool reports_progress = true;
  // How many of each variant's stretches its report has room for.
  size_t most_listed = 0;
};
absl::StatusOr<Report> MakeTargetPart(const ExtraPass& pass, const TargetPart& part);

// For a task that is not split, whose input may not be able to seek. Gives each rendition that has
// a target one quality, and takes needless rungs out of the plans, and out of `pass`'s encoders.
absl::Status ChooseWholeQualities(ExtraPass& pass, std::span<plan::Plan* const> plans);
// Once such a plan has been encoded.
void ListWholeQualities(const plan::Plan& plan, Report& report);

}  // namespace transcoded::pipeline
