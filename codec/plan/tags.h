#pragma once

// Which of a source's tags go into an output. Names are FFmpeg's, in any letter case.

#include <string>
#include <string_view>
#include <vector>

#include "codec/plan/request.h"

namespace transcoded::plan {

enum class TagFate {
  kKept,
  // It describes the old encoding or container, or it has been applied.
  kOutdated,
  // It says where the recording was made.
  kPrivate,
  kNotHeld,
};

// `named_tags` is the plan's.
TagFate FateOfFileTag(std::string_view name, Container container, bool named_tags);
TagFate FateOfTrackTag(std::string_view name, Container container);

// libavformat writes an MP4's tags either all in atoms of their own, which every player reads, or
// all by name. The second way is taken when it loses nothing that the first would show.
bool PrefersNamedTags(const std::vector<std::string>& names, Container container);

}  // namespace transcoded::plan
