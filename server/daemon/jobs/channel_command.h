#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/daemon/jobs/channel_process.h"
#include "server/daemon/jobs/listeners.h"
#include "server/daemon/jobs/request.h"

namespace transcoded::jobs {

// The first command to a channel's process, with its descriptors. Not thread-safe.
class ChannelCommand {
 public:
  // It refuses a push that the daemon may not make.
  static absl::StatusOr<ChannelCommand> Create(const Services& services,
                                               const std::vector<JobOutput>& outputs);

  transcode::worker::OpenChannel& open() { return *command_.mutable_open(); }
  // Returns its position. It must stay open until the command is sent.
  uint32_t AddDescriptor(int fd);
  // A listener takes its place on its port.
  absl::Status AddSource(const std::string& url,
                         OtherApplications others = OtherApplications::kRefused);

  absl::StatusOr<std::unique_ptr<ChannelProcess>> Start() const;
  // For a command with no source, whose process only checks it and closes playlists.
  absl::Status RunOnce() const;

 private:
  explicit ChannelCommand(const Services& services) : services_(&services) {}

  const Services* services_;
  transcode::worker::ChannelCommand command_;
  std::vector<int> descriptors_;
  std::vector<UniqueFd> gateways_;
};

}  // namespace transcoded::jobs
