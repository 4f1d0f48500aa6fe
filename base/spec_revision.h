#pragma once

#include "transcode/v1/service.pb.h"

namespace transcoded {

// See ListDevicesResponse. Raised when a request gains a field that must not be ignored.
inline constexpr int kSpecRevision = 2;

// The least revision that a daemon must know to run the request rightly.
inline int RevisionOf(const transcode::v1::TranscodeStart& start) {
  if (!start.also().empty()) return 2;
  const transcode::v1::TranscodeSpec& spec = start.spec();
  return spec.strict() || spec.program() != 0 || !spec.audio().groups().empty() ? 1 : 0;
}

}  // namespace transcoded
