#pragma once

// What the program says to people about channels. Each of these is whole lines.

#include <string>
#include <vector>

#include "transcode/v1/channel.pb.h"

namespace transcoded::cli {

std::string DescribeChannels(const std::vector<transcode::v1::Channel>& channels);
std::string DescribeChannel(const transcode::v1::Channel& channel);
std::string DescribeChannelState(const transcode::v1::Channel& channel);

}  // namespace transcoded::cli
