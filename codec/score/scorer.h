#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "codec/score/features.h"
#include "codec/stage/frame.h"

namespace transcoded::nvidia {
class GpuQueue;
}  // namespace transcoded::nvidia

namespace transcoded::score {

// All three have the scorer's size, and the first two have the same subsampling.
struct FramePair {
  stage::Frame reference;
  stage::Frame distorted;
  // The reference before, or the same one again if there is none.
  stage::Frame previous;
};

// Measures pairs of frames, several at a time. Used by one thread.
class Scorer {
 public:
  virtual ~Scorer() = default;

  // The features of the pairs go to the end of `finished`, in order, but may come at a later call.
  virtual absl::Status Add(FramePair pair, std::vector<Features>& finished) = 0;
  virtual absl::Status Drain(std::vector<Features>& finished) = 0;
};

// For frames on the host.
std::unique_ptr<Scorer> MakeHostScorer(plan::Size size, int threads);

// For a queue's device frames. The queue must outlive it.
absl::StatusOr<std::unique_ptr<Scorer>> MakeCudaScorer(plan::Size size,
                                                       nvidia::GpuQueue& gpu_queue);

}  // namespace transcoded::score
