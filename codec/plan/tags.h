#pragma once

// Which of a source's tags go into an output. Names are FFmpeg's, in any letter case.

#include <string>
#include <string_view>
#include <vector>

#include "codec/plan/plan.h"

namespace transcoded::plan {

enum class TagFate {
  kKept,
  // It describes the old encoding or container, or it has been applied.
  kOutdated,
  // It says where the recording was made.
  kPrivate,
  kNotHeld,
};

TagFate FateOfFileTag(std::string_view name, const Plan& plan);
TagFate FateOfTrackTag(std::string_view name, Container container, bool keep_metadata);

// Whether libavformat writes this tag of an MP4 or MOV, unchanged, in an atom of its own.
bool FitsAtom(std::string_view name, std::string_view value, Container container);

// libavformat writes an MP4's tags either all in atoms of their own, which every player reads, or
// all by name. The second way is taken when it loses nothing that the first would show.
bool PrefersNamedTags(const std::vector<std::string>& names, Container container);

}  // namespace transcoded::plan
