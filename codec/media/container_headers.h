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

// These three are about the video track that follows `earlier_videos` others.

// The part of its pictures, of the stated `size`, that is to be shown.
std::optional<Rect> FindMp4Crop(const HeaderReader& read, int earlier_videos, Size size);
std::optional<Rect> FindMatroskaCrop(const HeaderReader& read, int earlier_videos, Size size);

// Whether it is known not to state its pixels' shape.
bool Mp4LacksPixelAspect(const HeaderReader& read, int earlier_videos);

bool HasEnhancedFlvVideo(const HeaderReader& read);

}  // namespace transcoded
