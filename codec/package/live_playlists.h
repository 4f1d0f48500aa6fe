#pragma once

// The texts of a live output. Its state must list a segment.

#include <string>

#include "codec/package/live_state.h"

namespace transcoded::package {

std::string LiveMultivariantPlaylist(const LiveState& state);
std::string LiveMediaPlaylist(const LiveState& state, int stream);
std::string LiveManifest(const LiveState& state);

}  // namespace transcoded::package
