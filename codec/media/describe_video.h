#pragma once

#include "codec/media/first_picture.h"
#include "codec/plan/source_info.h"

namespace transcoded::media {

// Looks ahead without consuming any packet.
absl::StatusOr<plan::VideoInfo> DescribeVideoTrack(Demuxer& demuxer, int track,
                                                   const FirstPicture& first);

// From libav's display matrix. Upright if there is none.
plan::Orientation OrientationOf(Bytes bytes);

// The tags of a decoded picture. RGB counts as what it is converted to: limited-range BT.709.
plan::Color ColorOf(const AVFrame& frame);

}  // namespace transcoded::media
