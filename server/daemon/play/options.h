#pragma once

#include <cstdint>
#include <string>

namespace transcoded::play {

struct PlayOptions {
  // What the URLs begin with. Empty takes the daemon's own HTTP address.
  std::string public_url;
  // Empty takes a key of the daemon's own making, in its state folder.
  std::string key_file;
  int64_t cache_bytes = int64_t{4} << 30;
  // The most streams that are made ahead of their viewers at once.
  int most_working_ahead = 128;
  // The most requests that wait for low-latency playlists and their parts at once.
  int most_waiting = 1024;
};

}  // namespace transcoded::play
