#pragma once

#include <string>
#include <vector>

#include "codec/media/muxer.h"
#include "codec/package/presentation.h"

namespace transcoded {

MediaStream DescribeVideoStream(const TrackHeader& header, const std::string& label,
                                const PackagePlan& plan);

// Audio and subtitles, in the same order, each with a name for a player's menu.
std::vector<MediaStream> DescribeOtherStreams(std::span<const TrackHeader> headers,
                                              const PackagePlan& plan);

}  // namespace transcoded
