#pragma once

#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "base/unique_fd.h"

namespace google::protobuf {
class MessageLite;
}  // namespace google::protobuf

namespace transcoded::control {

// The descriptor on which a worker finds its end of the socket.
inline constexpr int kWorkerControlFd = 3;

// One end of the socket between the daemon and a worker. A packet is one message and its
// descriptors.
//
// Thread-safe, except that only one thread may receive at a time. Both directions fail with
// DEADLINE_EXCEEDED when the time runs out, and with UNAVAILABLE once either end has closed.
class ControlSocket {
 public:
  // Both ends are close-on-exec.
  static absl::StatusOr<std::pair<UniqueFd, UniqueFd>> CreatePair();

  explicit ControlSocket(UniqueFd socket) : socket_(std::move(socket)) {}

  // The peer gets copies of `descriptors`. Fails with INVALID_ARGUMENT, and leaves the socket
  // usable, when the message is empty or too large for a packet (about 200 KiB).
  absl::Status Send(const google::protobuf::MessageLite& message,
                    absl::Span<const int> descriptors = {},
                    absl::Duration timeout = absl::Seconds(10)) const;

  // Fills `message` and returns its descriptors, close-on-exec. A zero timeout does not wait.
  absl::StatusOr<std::vector<UniqueFd>> Receive(google::protobuf::MessageLite& message,
                                                absl::Duration timeout) const;

  // For poll().
  int fd() const { return socket_.get(); }

 private:
  UniqueFd socket_;
};

}  // namespace transcoded::control
