#pragma once

// What a stored channel's spec asks for.

#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/jobs/channel_command.h"
#include "transcode/v1/channel.pb.h"

namespace transcoded::jobs {

// Its transcode, with every output marked as live.
v1::TranscodeStart StartOf(const v1::ChannelSpec& spec);

// With no source and no folder.
absl::StatusOr<ChannelCommand> CommandOf(const Services& services, const v1::ChannelSpec& spec);

// Returns the image, if there is one, which must stay open until the command is sent.
absl::StatusOr<UniqueFd> AddSlate(const Services& services, const v1::ChannelSpec& spec,
                                  ChannelCommand& command);

}  // namespace transcoded::jobs
