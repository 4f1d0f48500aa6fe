#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "client/client.h"
#include "transcode/v1/play.pb.h"

namespace transcoded {

// URLs to play, over a Client's connection. Thread-safe, and cheap to copy.
class PlayClient {
 public:
  explicit PlayClient(const Client& client) : connection_(client.connection_) {}

  // `input` takes the place of the request's own. The daemon reads every input by itself, so a path
  // is refused if it does not see there what this program sees.
  absl::StatusOr<transcode::v1::PlayResponse> Play(transcode::v1::PlayRequest request,
                                                   const Location& input,
                                                   const CallOptions& options = {}) const;

 private:
  std::shared_ptr<const Connection> connection_;
};

}  // namespace transcoded
