#pragma once

#include <string>
#include <vector>

#include "codec/media/muxer.h"
#include "codec/package/presentation.h"

namespace transcoded::package {

MediaStream DescribeVideoStream(const media::TrackHeader& header, const std::string& label,
                                const plan::PackagePlan& plan);

// Audio and subtitles, in the same order, each with a name for a player's menu.
std::vector<MediaStream> DescribeOtherStreams(std::span<const media::TrackHeader> headers,
                                              const plan::PackagePlan& plan);

}  // namespace transcoded::package
