#pragma once

#include <optional>
#include <string>

#include "server/daemon/storage/media_roots.h"

namespace transcoded::play {

// Opens the playlist or the manifest at `path`, or one of the files that belong to it. `name` is
// relative to its folder.
absl::StatusOr<UniqueFd> OpenInPackage(const storage::MediaRoots& roots, const std::string& path,
                                       const std::string& name);

// The media playlist that would list a part of this name, STREAM-NNNNN.P.m4s. Unset for any other
// name.
std::optional<std::string> PlaylistOfPart(const std::string& name);

// The text of a playlist or a manifest, up to `most_bytes`. The file's position stays.
absl::StatusOr<std::string> ReadListing(const UniqueFd& file, size_t most_bytes);

}  // namespace transcoded::play
