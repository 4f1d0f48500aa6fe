#pragma once

#include <string>

#include "codec/plan/plan.h"

namespace transcoded::plan {

// Once the audio is planned: keeps each other track of the input, or names it as dropped.
void PlanOtherTracks(const SourceInfo& source, const Request& request, Plan& plan);

// Completes a plan whose container holds one subtitle track, and whose times are set.
absl::Status PlanSubtitleFile(const SourceInfo& source, const Request& request,
                              const std::string& file_name, Plan& plan);

// Warns of what the plan's tracks cannot follow: other programmes, and some edit lists.
void WarnOfUnfollowed(const SourceInfo& source, const Request& request, Plan& plan);

void WarnOfDroppedTrack(int index, const TrackInfo& track, const std::string& why, Plan& plan);

}  // namespace transcoded::plan
