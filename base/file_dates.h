#pragma once

#include <algorithm>
#include <string>

#include "transcode/v1/service.pb.h"

namespace transcoded {

// With keep_metadata, whichever side puts an output in place gives it the input's dates, or this.
inline void WarnOfLostDates(const std::string& why, transcode::v1::TranscodeResult& result) {
  constexpr const char* kCode = "METADATA_DROPPED";
  const std::string note = "the file's dates were not kept: " + why;
  if (std::ranges::count(result.notes(), note) == 0) result.add_notes(note);
  if (std::ranges::count(result.warnings(), kCode) == 0) result.add_warnings(kCode);
}

}  // namespace transcoded
