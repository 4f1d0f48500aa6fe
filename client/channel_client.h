#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "transcode/v1/channel.pb.h"

namespace transcoded {

// Stored channels, over a Client's connection. Thread-safe, and cheap to copy. Every call blocks
// until it ends, and a failure carries a reason for ReasonOf() and Is().
class ChannelClient {
 public:
  explicit ChannelClient(const Client& client) : connection_(client.connection_) {}

  // Sends the request as it is.
  absl::StatusOr<transcode::v1::Channel> Create(const transcode::v1::CreateChannelRequest& request,
                                                const CallOptions& options = {}) const;

  // The same, with the source and the outputs given as for Client::TranscodeMany. The daemon opens
  // every file by itself, so the path of an output, an overlay or the slate is made absolute, and
  // is refused if the daemon does not see there what this program sees.
  absl::StatusOr<transcode::v1::Channel> Create(transcode::v1::CreateChannelRequest request,
                                                const Url& source,
                                                const std::vector<Location>& outputs,
                                                const CallOptions& options = {}) const;

  absl::StatusOr<transcode::v1::Channel> Get(const std::string& name,
                                             const CallOptions& options = {}) const;

  // Every page of the list, in the order of the names.
  absl::StatusOr<std::vector<transcode::v1::Channel>> List(const CallOptions& options = {}) const;

  // It may return while the outputs are still being finished.
  absl::StatusOr<transcode::v1::Channel> Stop(const std::string& name,
                                              const CallOptions& options = {}) const;

  // Returns once the channel is STOPPED. Without a deadline, it gives up after two minutes. If the
  // channel fails as it stops, this fails with OUTPUT_FAILED.
  absl::StatusOr<transcode::v1::Channel> StopAndWait(const std::string& name,
                                                     const CallOptions& options = {}) const;

  absl::StatusOr<transcode::v1::Channel> Start(const std::string& name,
                                               const CallOptions& options = {}) const;

  // Stops the channel and forgets it. Its files stay.
  absl::Status Delete(const std::string& name, const CallOptions& options = {}) const;

 private:
  std::shared_ptr<const Connection> connection_;
};

}  // namespace transcoded
