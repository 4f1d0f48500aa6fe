#pragma once

#include <cstdint>

#include "base/unique_fd.h"

namespace transcoded::play {

struct ServedFile {
  UniqueFd file;
  // For how many seconds a browser or a CDN may keep it. At zero it must ask again each time.
  int64_t max_age = 0;
};

}  // namespace transcoded::play
