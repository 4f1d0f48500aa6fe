#pragma once

#include <string>

#include "codec/package/presentation.h"

namespace transcoded::package {

std::string MultivariantPlaylist(const Presentation& presentation);
std::string MediaPlaylist(const Presentation& presentation, const MediaStream& stream,
                          bool iframes_only = false);

}  // namespace transcoded::package
