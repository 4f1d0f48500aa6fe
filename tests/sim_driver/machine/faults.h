#pragma once

#include <cstdint>

// The faults in SIM_FAULTS and in the file beside the log. Everything here is thread-safe.

namespace transcoded::sim {

struct Size {
  int width = 0;
  int height = 0;
  bool operator==(const Size&) const = default;
};

// The pictures that a call is about, if any.
struct PictureSizes {
  Size shown;
  Size coded;
};

struct Injection {
  enum Kind { kNone, kSticky, kLost, kNoMemory, kError };
  Kind kind = kNone;
  int code = 0;  // For kError.
};

// What happens to the current call (see CallScope). Hangs and crashes happen in here, so the
// caller holds no lock that other calls need.
Injection Inject(int gpu, const PictureSizes& sizes = {});

bool IsLost(int gpu);

// Other programs' use of a GPU.
struct Load {
  int decoder_percent = 0;
  int encoder_percent = 0;
  int sessions = 0;
  int64_t memory_bytes = 0;
};
Load ForeignLoad(int gpu);

}  // namespace transcoded::sim
