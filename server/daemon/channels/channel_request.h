#pragma once

// Checks a client's request for a channel, and puts it in the store's terms.

#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/store/channel_record.h"
#include "transcode/v1/channel.pb.h"

namespace transcoded::channels {

namespace v1 = transcode::v1;

bool IsChannelName(const std::string& text);

// Whether only the node that creates it can run it: it listens there, or names a GPU there.
bool IsTiedToNode(const v1::ChannelSpec& spec);

// Refuses what this daemon could not run. The result has no home.
absl::StatusOr<store::NewChannel> ToNewChannel(const jobs::Services& services,
                                               const std::string& owner,
                                               const v1::CreateChannelRequest& request);

}  // namespace transcoded::channels
