#pragma once

#include <string>
#include <vector>

#include "codec/self_test/self_test.h"
#include "server/common/control/control_socket.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::worker {

// Runs a card's feature tests and its benchmark, and tells the daemon of each as it goes, so that a
// hang or a crash is laid to the right one. Not thread-safe.
class FeatureChecks {
 public:
  // Each entry but those of `passed` also gives the reason.
  struct Outcome {
    std::vector<std::string> passed;
    std::vector<std::string> failed;
    std::vector<std::string> untested;
    // Why some test has to wait: the lack of a session, or of memory.
    absl::Status shortage;
  };

  // `gpu` and `socket` must outlive this.
  FeatureChecks(nvidia::CudaGpu& gpu, const control::ControlSocket& socket,
                const transcode::worker::Verdicts& settled);

  // Fails when the GPU is lost, or the daemon has gone.
  absl::StatusOr<Outcome> Run(const std::vector<self_test::FeatureTest>& tests);
  absl::Status Benchmark();

 private:
  absl::Status RunOne(const self_test::FeatureTest& test, Outcome& outcome);

  nvidia::CudaGpu& gpu_;
  const control::ControlSocket& socket_;
  transcode::worker::Verdicts verdicts_;
};

}  // namespace transcoded::worker
