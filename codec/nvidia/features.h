#pragma once

// The things that a card can do, each of which is tested, and switched off, by itself.

#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "codec/nvidia/capabilities.h"

namespace transcoded {

enum class Feature { kDecoding, kEncoding, kBFrames, kLookahead, kLowLatency, kSessionReuse };

// Such as "hevc lookahead" or "10-bit vp9 decoding". Users see these names.
std::string FeatureName(Feature feature, absl::string_view codec, int bit_depth = 8);

// By a feature's name, whether it works. One that is absent has not been tested.
using Verdicts = std::map<std::string, bool>;

// What an engine says that it can do, less what has failed. Sessions are reused only once that has
// been seen to work, since no other program is known to do it.
EngineCapabilities UsableDecoder(EngineCapabilities claimed, const Verdicts& verdicts);
EngineCapabilities UsableEncoder(EngineCapabilities claimed, const Verdicts& verdicts);

}  // namespace transcoded
