#pragma once

#include "codec/media/demuxer.h"
#include "codec/media/embedded_data.h"

namespace transcoded::media {

// What decoding the start of a video reveals.
struct FirstPicture {
  // Its properties only: it may have no pixels.
  AvFramePtr frame;
  CodecContextPtr decoder;
  // Matroska keeps the transparency of VP8 and VP9 beside the picture, as the luma of another.
  AvFramePtr alpha;
  bool has_timestamps = false;
  plan::Orientation orientation;
  bool packs_two_views = false;
  // It is one field, and so half as high as a frame.
  bool is_field = false;
  DynamicHdr dynamic_hdr;
};

// Looks ahead without consuming any packet. Unset when the track has no packets.
absl::StatusOr<std::optional<FirstPicture>> FindFirstPicture(Demuxer& demuxer, int track,
                                                             const plan::Limits& limits);

}  // namespace transcoded::media
