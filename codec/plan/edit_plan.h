#pragma once

// An output that is joined from pieces.

#include <optional>
#include <vector>

#include "codec/plan/plan.h"

namespace transcoded::plan {

inline constexpr int kMostPieces = 1000;

// Refuses pieces that no input could have.
absl::Status CheckPieces(const Request& request);

// Sets the plan's pieces, and returns them joined as one input that starts at zero and has a
// constant frame rate. The rest of the plan is made for that. It moves the request's start to a
// frame.
absl::StatusOr<SourceInfo> PlanPieces(const SourceInfo& source, Request& request, Plan& plan);

// The first frame at or after a time, at a constant rate.
int64_t FrameFrom(Micros time, AVRational rate);

// The track of a piece's input that stands for one of the plan's. Unset for silence, or no cues.
std::optional<TrackPlan> TrackInPiece(const SourceInfo& source, TrackPlan track,
                                      const Piece& piece);

// Once the tracks are planned: warns of those in further inputs that have no place among them.
void WarnOfUnusedTracks(const SourceInfo& source, const Request& request, Plan& plan);

// A part of a job could not know that another output has moved the cuts.
absl::Status CheckCopiedPieces(std::span<const Plan> plans);

}  // namespace transcoded::plan
