#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "codec/channel/channel.h"
#include "server/channel/stored_output.h"
#include "server/common/control/control_socket.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::channel {

// A channel's sources and outputs, as the daemon's command describes them. It must outlive the
// channel.
class ChannelEnds {
 public:
  // It refuses what can be refused now, since a listener may wait hours for its source.
  static absl::StatusOr<std::unique_ptr<ChannelEnds>> Open(
      const transcode::worker::OpenChannel& open, std::vector<UniqueFd> descriptors,
      const control::ControlSocket& socket);

  const LiveChannel::Options& options() const { return options_; }
  // Empty unless the channel is stored.
  const std::vector<std::unique_ptr<StoredOutput>>& stored_outputs() const { return stored_; }
  // Closes the playlists that no writer has. Call it when there is no channel.
  absl::Status Conclude() const;

 private:
  explicit ChannelEnds(std::vector<UniqueFd> descriptors) : descriptors_(std::move(descriptors)) {}

  // Negative if there is no such descriptor.
  int DescriptorAt(uint32_t position) const;
  absl::Status OpenStoredOutputs(const transcode::worker::OpenChannel& open);
  absl::Status OpenOnlyOutput(const transcode::worker::OpenChannel::Output& output,
                              const control::ControlSocket& socket);
  absl::Status OpenSources(const transcode::worker::OpenChannel& open);

  const std::vector<UniqueFd> descriptors_;
  LiveChannel::Options options_;
  std::deque<media::ProgressTracker> trackers_;
  std::vector<std::unique_ptr<LiveSource>> sources_;
  std::vector<std::unique_ptr<StoredOutput>> stored_;
  // For the one output of a channel that is not stored. The last two are set if it has a folder.
  std::unique_ptr<media::Destination> destination_;
  std::unique_ptr<media::Folder> earlier_files_;
  int folder_ = -1;
};

}  // namespace transcoded::channel
