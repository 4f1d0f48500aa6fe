#pragma once

namespace transcoded {

// The whole life of `transcoded --channel`. Returns the exit status.
int ChannelMain();

}  // namespace transcoded
