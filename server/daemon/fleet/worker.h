#pragma once

#include <poll.h>

#include <deque>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "server/common/control/control_socket.h"
#include "server/common/control/task_files.h"
#include "server/daemon/fleet/options.h"
#include "server/daemon/fleet/watchdog.h"
#include "server/daemon/fleet/worker_process.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::fleet {

namespace wire = transcode::worker;

// The daemon's end of one worker process. No call blocks. Not thread-safe.
class Worker {
 public:
  // Why the worker can no longer be used.
  struct Loss {
    absl::Status status;
    // After a hang, the tasks that hung. Otherwise empty: any of them may be the cause.
    std::vector<uint64_t> stalled;
    bool died = false;        // The process ended without a word.
    bool for_memory = false;  // The kernel killed it, which is no fault of a card or an input.
  };

  // Starts the process and sends it `first`, a `start` or a `list_gpus`. A failure is a loss.
  Worker(const FleetOptions& options, Reaper& reaper, wire::Command first, Seconds now);

  // An idle worker is left to exit; any other is killed.
  ~Worker();

  void Assign(wire::Command command, control::TaskFiles files, Seconds now);
  void Cancel(uint64_t id);
  void RenewUrl(uint64_t id, const std::string& url);
  void ReleaseIdle();
  void SetVerdicts(const wire::Verdicts& gpu, const wire::Verdicts& decode_gpu);

  // Sends what is pending, returns what has arrived, and checks the deadlines.
  std::vector<wire::Event> Poll(Seconds now);
  pollfd interest() const;

  void MarkLost(const absl::Status& why);
  // Only after a loss.
  void AttributeLossToMemory();

  pid_t pid() const { return pid_; }
  bool ready() const { return ready_ && !loss_; }
  bool was_ready() const { return ready_; }
  const std::optional<Loss>& loss() const { return loss_; }

 private:
  struct Outgoing {
    wire::Command command;
    std::vector<UniqueFd> descriptors;
  };

  void Send(Outgoing message);
  void Flush();
  void Note(const wire::Event& event, Seconds now);
  void CheckDeadlines(Seconds now);

  const FleetOptions& options_;
  Reaper& reaper_;
  pid_t pid_ = 0;
  std::optional<control::ControlSocket> socket_;
  std::deque<Outgoing> outbox_;  // Bounded by the tasks in flight.
  Watchdog watchdog_;
  Seconds last_heard_;
  int tasks_ = 0;
  bool ready_ = false;
  bool releasing_ = false;
  std::optional<Loss> loss_;
};

wire::Command StartCommand(const FleetOptions& options, const std::string& gpu_uuid);

}  // namespace transcoded::fleet
