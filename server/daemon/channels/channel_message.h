#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "server/daemon/store/channel_record.h"
#include "transcode/v1/channel.pb.h"

namespace transcoded::channels {

namespace v1 = transcode::v1;

// The spec of a stored channel, with its secrets.
absl::StatusOr<v1::ChannelSpec> SpecOf(const store::ChannelRecord& record);

// A stored channel as the API shows it, without them. `run` has the state, the state's time, the
// restarts, the error and the status, as they are on the node that runs it. It is unset if none
// does.
v1::Channel ToChannelMessage(const store::ChannelRecord& record,
                             const std::optional<v1::Channel>& run);

// That, from the stored report. Unset unless a node has a lease that has not run out.
std::optional<v1::Channel> ReportedRun(const store::ChannelRecord& record);

}  // namespace transcoded::channels
