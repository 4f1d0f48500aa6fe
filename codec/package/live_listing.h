#pragma once

// How what a live output lists changes. None of this touches a file.

#include <optional>
#include <string>
#include <vector>

#include "codec/package/live_cutter.h"
#include "codec/package/live_state.h"

namespace transcoded::package {

// A segment's parts are listed until it is this many target durations old.
inline constexpr int kTargetsWithParts = 3;

// Before the period's first chunk is added. It begins at `time_of_day`, unless that would overlap
// the period before or leave hardly a gap.
void ListPeriod(const Chunk& first, absl::Time time_of_day, LiveState& state);
// Adds to the growing segment, or begins it.
void ListChunk(const Chunk& chunk, LiveState& state);
// The growing segment is whole.
void ListSegment(LiveState& state);
// Rolls the window, and returns the files that no player can still want.
std::vector<std::string> Expire(LiveState& state);

}  // namespace transcoded::package
