#pragma once

namespace transcoded::channel {

// The whole life of `transcoded --channel`. Returns the exit status.
int ChannelMain();

}  // namespace transcoded::channel
