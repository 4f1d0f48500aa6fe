#pragma once

#include <string>

#include "server/daemon/storage/media_roots.h"

namespace transcoded::play {

// Opens the playlist or the manifest at `path`, or one of the files that belong to it. `name` is
// relative to its folder.
absl::StatusOr<UniqueFd> OpenInPackage(const storage::MediaRoots& roots, const std::string& path,
                                       const std::string& name);

}  // namespace transcoded::play
