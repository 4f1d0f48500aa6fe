#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "codec/chain/placement.h"
#include "server/common/control/control_socket.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::worker {

// The GPUs that a worker holds: none, one, or one to decode on and one to encode on. Thread-safe.
class Devices {
 public:
  // Call before any thread starts: it hides every other GPU from this process.
  // The driver's faults are sent to `socket`, which must outlive the result.
  static absl::StatusOr<std::unique_ptr<Devices>> Open(const transcode::worker::Start& start,
                                                       const control::ControlSocket& socket);
  ~Devices();

  transcode::worker::Ready Describe() const;
  chain::StagePlacement Place(const transcode::worker::RunTask& task) const;

  // Never calls the driver.
  void SetVerdicts(const transcode::worker::NewVerdicts& verdicts);

  bool lost() const;
  void ReleaseIdle(std::chrono::milliseconds unused_for);

  // Asks the driver for what Report tells, which can be slow. Returns whether Describe now has
  // more to say.
  absl::StatusOr<bool> Refresh(bool with_card_load);
  // Never calls the driver, so a hung one does not stop the heartbeat.
  void Report(transcode::worker::Heartbeat& heartbeat) const;

 private:
  Devices();
  nvidia::CudaGpu* decode_gpu() const { return second_gpu_ ? second_gpu_.get() : gpu_.get(); }

  std::unique_ptr<nvidia::CudaGpu> gpu_;
  std::unique_ptr<nvidia::CudaGpu> second_gpu_;
  bool peer_access_ = false;
  int64_t total_memory_ = 0;
  int multiprocessors_ = 0;

  mutable Mutex mutex_;
  int64_t free_memory_ GUARDED_BY(mutex_) = 0;
  std::optional<transcode::worker::CardLoad> load_ GUARDED_BY(mutex_);
};

}  // namespace transcoded::worker
