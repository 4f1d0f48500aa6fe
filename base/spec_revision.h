#pragma once

#include <algorithm>

#include "base/errors.h"
#include "transcode/v1/service.pb.h"

namespace transcoded {

// See ListDevicesResponse. Raised when a request gains a field that must not be ignored.
inline constexpr int kSpecRevision = 2;

// The least revision that a daemon must know to run these rightly.
inline int RevisionOf(const transcode::v1::TranscodeSpec& spec) {
  return spec.strict() || spec.program() != 0 || !spec.audio().groups().empty() ? 1 : 0;
}

inline int RevisionOf(const transcode::v1::TranscodeStart& start) {
  int revision = RevisionOf(start.spec());
  for (const auto& output : start.also())
    revision = std::max({revision, 2, RevisionOf(output.spec())});
  return revision;
}

inline absl::Status DaemonTooOld() {
  return Error(kInvalidSpec,
               "the daemon is too old for this request, and would ignore part of it: upgrade it");
}

}  // namespace transcoded
