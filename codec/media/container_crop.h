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

  // The container's pixel aspect, given what libavformat and the pictures say.
  AVRational PixelAspectFor(AVRational of_stream, AVRational of_pictures) const;

  Size stated_size;
  Rect shown;
  // libavformat has worked out the pixels' shape from the size on screen and the uncropped size.
  bool aspect_ignores_crop = false;
  // DV and MPEG-2 state only the shape on screen, so libavcodec ignores the crop in the same way.
  bool pictures_state_aspect = true;
};

// By track. Call it before the tracks are analysed, which replaces the header's sizes with the
// pictures'.
std::map<int, ContainerCrop> ReadContainerCrops(const AVFormatContext& format,
                                                const HeaderReader& read);

}  // namespace transcoded
