#pragma once

// What a channel tells the daemon of itself.

#include "server/channel/channel_ends.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::channel {

transcode::worker::Inspection PlansOf(const ChannelPlan& channel_plan);

transcode::v1::ChannelStatus StatusOf(const LiveChannel& channel, const ChannelEnds& ends);

}  // namespace transcoded::channel
