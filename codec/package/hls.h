#pragma once

#include <string>

#include "codec/package/presentation.h"

namespace transcoded::package {

// The first lines of any playlist.
std::string PlaylistHeading(bool ts_segments, bool independent_segments);

std::string MultivariantPlaylist(const Presentation& presentation);
// Of a presentation that is not live.
std::string MediaPlaylist(const Presentation& presentation, const MediaStream& stream,
                          bool iframes_only = false);

}  // namespace transcoded::package
