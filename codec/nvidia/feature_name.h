#pragma once

// The things that a card can do, each of which is tested, and switched off, by itself.

#include <string>

#include "absl/strings/str_cat.h"

namespace transcoded::nvidia {

enum class Feature {
  kDecoding,
  kEncoding,
  kBFrames,
  kLookahead,
  kLowLatency,
  kSessionReuse,
  kCudaEncoding
};

// Such as "hevc lookahead" or "10-bit vp9 decoding". Users see these names.
inline std::string FeatureName(Feature feature, absl::string_view codec, int bit_depth = 8) {
  constexpr const char* kNames[] = {"decoding",    "encoding",      "B-frames",     "lookahead",
                                    "low latency", "session reuse", "CUDA encoding"};
  return absl::StrCat(bit_depth > 8 ? "10-bit " : "", codec, " ",
                      kNames[static_cast<size_t>(feature)]);
}

}  // namespace transcoded::nvidia
