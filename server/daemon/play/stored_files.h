#pragma once

// Files under a media root that are served as they are.

#include <string>

#include "server/daemon/storage/media_roots.h"

namespace transcoded::play {

// By the name's extension. Empty for anything but media, which is never served.
std::string MediaTypeOf(const std::string& name);

// Opens the playlist or the manifest at `path`, or one of the files that belong to it. `name` is
// relative to its folder.
absl::StatusOr<UniqueFd> OpenInPackage(const storage::MediaRoots& roots, const std::string& path,
                                       const std::string& name);

}  // namespace transcoded::play
