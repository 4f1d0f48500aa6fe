#pragma once

#include <vector>

#include "codec/plan/channel_layout.h"

namespace transcoded::channel {

// A channel's tracks, as a remuxing of one connection.
struct Remux {
  plan::Plan plan;
  // For each of its tracks, the channel's.
  std::vector<int> channel_tracks;
};

// `first` is what the layout was planned for. A track that `source` lacks is left out, with a note.
absl::StatusOr<Remux> PlanRemux(const plan::ChannelLayout& layout, const plan::SourceInfo& first,
                                const plan::SourceInfo& source, plan::Notes& notes);

}  // namespace transcoded::channel
