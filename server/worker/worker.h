#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "base/mutex.h"
#include "codec/media/byte_io.h"
#include "codec/media/progress_tracker.h"
#include "codec/pipeline/further_inputs.h"
#include "codec/plan/request.h"
#include "server/common/control/control_socket.h"
#include "server/common/control/task_files.h"
#include "server/worker/devices.h"

namespace transcoded::worker {

// Serves the daemon's commands. The thread that calls Run takes commands and sends heartbeats, and
// never calls the driver. Each inspection and task has a thread of its own; the daemon bounds their
// number. One more thread looks after the GPU.
class CommandLoop {
 public:
  // `socket` and `devices` must outlive this.
  CommandLoop(const control::ControlSocket& socket, Devices& devices,
              const transcode::worker::Start& start);

  // Returns, with every thread ended, when the daemon hangs up or the GPU is lost.
  absl::Status Run();

 private:
  struct Work {
    uint64_t id = 0;
    media::ProgressTracker tracker;
    // Set just before `done` is sent, and just before the thread ends.
    std::atomic<bool> finished = false;
    std::atomic<bool> reported = false;
    std::jthread thread;
  };

  absl::Status ServeCommands();
  void Handle(transcode::worker::Command command, std::vector<UniqueFd> descriptors)
      REQUIRES(mutex_);
  void Begin(transcode::worker::Command command, std::vector<UniqueFd> descriptors)
      REQUIRES(mutex_);
  void Perform(Work& work, const transcode::worker::Command& command, control::TaskFiles files);
  absl::Status Serve(const transcode::worker::Command& command, control::TaskFiles& files,
                     Work& work, transcode::worker::Done& done);
  absl::Status RunTask(const transcode::worker::RunTask& task, media::ByteSource& input,
                       const pipeline::NamedBytes& further_inputs, control::TaskFiles& files,
                       media::ProgressTracker& tracker, transcode::worker::Done& done) const;
  absl::StatusOr<std::string> AskForUrl(Work& work);
  absl::Status SendReady() const;
  absl::Status SendHeartbeat(uint64_t id);
  void WatchGpu();
  void Stop();

  const control::ControlSocket& socket_;
  Devices& devices_;
  plan::Limits limits_;
  std::chrono::milliseconds idle_release_;

  Mutex mutex_;
  std::condition_variable changed_;
  // Only Run's thread changes the list.
  std::list<Work> work_ GUARDED_BY(mutex_);
  // By id: the answers to `wants_url` that have not been taken.
  std::map<uint64_t, std::string> renewed_urls_ GUARDED_BY(mutex_);
  // The ids of `release_idle` commands not yet answered.
  std::vector<uint64_t> release_requests_ GUARDED_BY(mutex_);
  bool stopping_ GUARDED_BY(mutex_) = false;
};

}  // namespace transcoded::worker
