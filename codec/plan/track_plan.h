#pragma once

#include <string>
#include <vector>

#include "codec/plan/plan.h"

namespace transcoded::plan {

// The input's own, in order.
std::vector<int> TracksOfKind(const SourceInfo& source, TrackKind kind);

bool IsForced(const TrackInfo& track);
// The first that is not forced, since a forced track has only a few of the lines; or else the
// first.
int FullestSubtitles(const SourceInfo& source, const std::vector<int>& tracks);

// Once the audio and the effects are planned: keeps each other track of the input, or names it as
// dropped.
absl::Status PlanOtherTracks(const SourceInfo& source, const Request& request, Plan& plan);

// Completes a plan whose container holds one subtitle track, and whose times are set.
absl::Status PlanSubtitleFile(const SourceInfo& source, const Request& request,
                              const std::string& file_name, Plan& plan);

// Warns of what the plan's tracks cannot follow: other programmes, and some edit lists.
void WarnOfUnfollowed(const SourceInfo& source, const Request& request, Plan& plan);

void WarnOfDroppedTrack(int index, const TrackInfo& track, const std::string& why, Plan& plan);

}  // namespace transcoded::plan
