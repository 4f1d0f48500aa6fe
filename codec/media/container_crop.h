#pragma once

#include <map>
#include <optional>

#include "codec/media/container_headers.h"
#include "codec/media/ffmpeg.h"

namespace transcoded::media {

// The part of a track's pictures that the container's header says to show.
struct ContainerCrop {
  // Where libavformat's pixel aspect came from: the header itself, or its size on screen divided by
  // one of the pictures' two sizes.
  enum class AspectSource { kStated, kWholeSize, kShownSize };

  // Unset when all of such pictures is to be shown.
  std::optional<plan::Rect> ApertureFor(plan::Size pictures) const;

  struct PixelAspect {
    AVRational ratio;
    // The header can be read in two ways, and nothing else in the file decides between them.
    bool is_guess = false;
  };

  // The container's pixel aspect, given what libavformat and the pictures say.
  PixelAspect PixelAspectFor(AVRational of_stream, AVRational of_pictures) const;

  plan::Size stated_size;
  plan::Rect shown;
  AspectSource aspect_source = AspectSource::kStated;
  // As DV and MPEG-2 do. libavcodec divides that by the whole size.
  bool codec_states_screen_shape = false;
};

// By track. Call it before the tracks are analysed, which replaces the header's sizes with the
// pictures'.
std::map<int, ContainerCrop> ReadContainerCrops(const AVFormatContext& format,
                                                const HeaderReader& read);

}  // namespace transcoded::media
