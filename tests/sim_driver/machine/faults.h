#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// The faults in SIM_FAULTS and in the file beside the log. Everything here is thread-safe.

namespace transcoded::sim {

struct Size {
  int width = 0;
  int height = 0;
  bool operator==(const Size&) const = default;
};

// The pictures that a call is about, if any.
struct Subject {
  Size shown;
  Size coded;
  // The words that a fault's `with=` matches: the codec's name, and the features in use.
  std::vector<std::string_view> traits;
};

struct Injection {
  enum Kind { kNone, kSticky, kLost, kNoMemory, kError };
  Kind kind = kNone;
  int code = 0;  // For kError.
};

// What happens to the current call (see CallScope). Hangs and crashes happen in here, so the
// caller holds no lock that other calls need.
Injection Inject(int gpu, const Subject& subject = {});

// Whether a fault of this kind, which spoils a picture and reports no error, hits one now.
bool Spoils(std::string_view kind, int gpu, const Subject& subject);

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
