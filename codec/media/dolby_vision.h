#pragma once

// Dolby Vision's reference processing units (RPUs), as DynamicHdr holds them, and its record.

#include <optional>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/plan/plan.h"

namespace transcoded::media {

// Whether it is intact, is of profile 8, and refers to no earlier frame's, so that it stays right
// when frames are coded in another order. Any bytes are safe to pass.
bool IsPortableRpu(Bytes rpu);

// The RPU for the same frame, scaled and turned by `layout`: its active area, which says in pixels
// where the black bars end, is moved to match. Unset if it is not portable.
std::optional<std::vector<uint8_t>> FitRpu(Bytes rpu, const plan::Layout& layout);

void AddDolbyVisionRecord(const plan::DolbyVisionRecord& record, AVStream& video);

}  // namespace transcoded::media
