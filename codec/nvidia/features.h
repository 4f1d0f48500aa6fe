#pragma once

// What is left of a card once the features that have failed are switched off.

#include <map>
#include <string>

#include "codec/nvidia/capabilities.h"
#include "codec/nvidia/feature_name.h"

namespace transcoded::nvidia {

// By a feature's name, whether it works. One that is absent has not been tested.
using Verdicts = std::map<std::string, bool>;

// What an engine says that it can do, less what has failed. Sessions are reused only once that has
// been seen to work, since no other program is known to do it.
EngineCapabilities UsableDecoder(EngineCapabilities claimed, const Verdicts& verdicts);
EngineCapabilities UsableEncoder(EngineCapabilities claimed, const Verdicts& verdicts);

}  // namespace transcoded::nvidia
