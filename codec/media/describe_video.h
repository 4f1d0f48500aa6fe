#pragma once

#include "codec/media/first_picture.h"
#include "codec/plan/source_info.h"

namespace transcoded {

// Looks ahead without consuming any packet.
absl::StatusOr<VideoInfo> DescribeVideoTrack(Demuxer& demuxer, int track,
                                             const FirstPicture& first);

// The tags of a decoded picture. RGB counts as what it is converted to: limited-range BT.709.
Color ColorOf(const AVFrame& frame);

}  // namespace transcoded
