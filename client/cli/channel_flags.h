#pragma once

#include <vector>

#include "client/cli/run_flags.h"
#include "transcode/v1/channel.pb.h"

namespace transcoded::cli {

// The flags with a value that only `channel create` takes. Those about one output write to
// `output`, and the others to `channel`; both must outlive them.
std::vector<ValueFlag> ChannelFlags(transcode::v1::ChannelSpec& channel,
                                    transcode::v1::TranscodeSpec& output);

}  // namespace transcoded::cli
