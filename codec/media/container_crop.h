#pragma once

#include <map>
#include <optional>

#include "codec/media/container_headers.h"
#include "codec/media/ffmpeg.h"

namespace transcoded {

// The part of a track's pictures that the container's header says to show.
struct ContainerCrop {
  // Unset when all of such pictures is to be shown.
  std::optional<Rect> ApertureFor(Size pictures) const;

  Size stated_size;
  Rect shown;
};

// By track. It also corrects those tracks' pixel aspects. Call it before the tracks are analysed,
// which replaces the header's sizes with the pictures'.
std::map<int, ContainerCrop> ReadContainerCrops(AVFormatContext& format, const HeaderReader& read);

}  // namespace transcoded
