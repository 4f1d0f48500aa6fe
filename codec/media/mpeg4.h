#pragma once

// Headers of MPEG-4 part 2. Any bytes are safe to pass.

#include <optional>
#include <string_view>

#include "codec/media/ffmpeg.h"

namespace transcoded::media {

// Both take what follows one start code, which must not be empty.

// False for a frame that is not coded, which only says that the last one stays.
bool IsCodedMpeg4Picture(Bytes unit);

// Of a video object layer's header: the name of a tool that it uses and that hardware decoders
// lack, such as "data partitioning".
std::optional<std::string_view> RareMpeg4Tool(Bytes unit);

}  // namespace transcoded::media
