#pragma once

// Finds the metadata that libavformat passes over in silence, so that its loss can be told of. Each
// function names the kinds that it finds, once each. Any bytes are safe to pass.

#include <set>
#include <string>

#include "codec/media/container_headers.h"

namespace transcoded::media {

std::set<std::string> FindUnreadMp4Boxes(const HeaderReader& read);

// For other formats: by their signatures, near either end of an input of `size` bytes.
std::set<std::string> FindUnreadMetadataBlocks(const HeaderReader& read, int64_t size);

}  // namespace transcoded::media
