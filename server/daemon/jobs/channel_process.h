#pragma once

#include <memory>
#include <optional>

#include "server/common/control/control_socket.h"
#include "server/daemon/fleet/memory_watch.h"
#include "server/daemon/fleet/options.h"
#include "server/daemon/fleet/worker_process.h"
#include "server/daemon/jobs/services.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::jobs {

// The daemon's hold on a live channel's process, which ends with it. It must stay on the thread
// that started it, since the kernel kills the process when that thread ends.
class ChannelProcess {
 public:
  // One that is `counted` fails with NO_CAPACITY beyond --max-channels.
  static absl::StatusOr<std::unique_ptr<ChannelProcess>> Start(const Services& services,
                                                               bool counted);
  ~ChannelProcess();

  // A process that has ended is no failure here: its last event says why.
  absl::Status Send(const transcode::worker::ChannelCommand& command,
                    absl::Span<const int> descriptors = {});
  // Unset when there is none within `patience`. Do not call it after `done`.
  absl::StatusOr<std::optional<transcode::worker::ChannelEvent>> Receive(Seconds patience = 0);
  // Passes over all other events. Unset if the process dies, or takes longer.
  std::optional<transcode::worker::Done> SendAndAwaitDone(
      const transcode::worker::ChannelCommand& command, Seconds patience);

  // Fails once the channel has shown no life for --hang-timeout and `allowance`. Call it often, and
  // only after Receive has found nothing.
  absl::Status CheckAlive(Seconds allowance);

  int fd() const { return socket_->fd(); }
  pid_t pid() const { return pid_; }

 private:
  ChannelProcess(const fleet::FleetOptions& options, bool counted);

  const fleet::FleetOptions& options_;
  const bool counted_;
  pid_t pid_ = 0;
  std::optional<control::ControlSocket> socket_;
  fleet::MemoryWatch memory_;
  bool done_ = false;
  std::optional<uint64_t> steps_;
  Seconds silence_ = 0;
  Seconds last_check_;
};

}  // namespace transcoded::jobs
