#pragma once

// Reads from a container's header what older versions of FFmpeg pass over in silence.

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "codec/plan/geometry.h"

namespace transcoded {

// Gives fewer than `count` bytes at the end of the input.
using HeaderReader = std::function<std::vector<uint8_t>(int64_t offset, size_t count)>;

// The part of the first video track's pictures, of the stated `size`, that is to be shown.
std::optional<Rect> FindMp4Crop(const HeaderReader& read, Size size);
std::optional<Rect> FindMatroskaCrop(const HeaderReader& read, Size size);

// Whether the video track after so many others is known not to state its pixels' shape.
bool Mp4LacksPixelAspect(const HeaderReader& read, int earlier_videos);

bool HasEnhancedFlvVideo(const HeaderReader& read);

}  // namespace transcoded
