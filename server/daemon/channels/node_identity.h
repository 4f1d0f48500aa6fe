#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/store/channel_record.h"

namespace transcoded::channels {

// Who this daemon is, with no capacity. A node of a cluster keeps its id in the state folder, whose
// lock then proves that every earlier process with that id is dead.
absl::StatusOr<store::ChannelNode> IdentifyNode(const std::string& state_dir, bool in_cluster);

}  // namespace transcoded::channels
