#pragma once

#include "transcode/v1/spec.pb.h"

namespace transcoded {

// See ListDevicesResponse. Raised when a spec gains a field that must not be ignored.
inline constexpr int kSpecRevision = 1;

// The least revision that a daemon must know to run the spec rightly.
inline int RevisionOf(const transcode::v1::TranscodeSpec& spec) {
  return spec.strict() || spec.program() != 0 || !spec.audio().groups().empty() ? 1 : 0;
}

}  // namespace transcoded
