#pragma once

#include "absl/status/statusor.h"
#include "codec/plan/request.h"

namespace transcoded::nvidia {
class CudaGpu;
}  // namespace transcoded::nvidia

namespace transcoded::self_test {

struct NvencSpeed {
  int frames = 0;
  double seconds = 0;
  // Apart from `seconds`.
  double open_seconds = 0;
};

// Encodes 1080p pictures that are already on the GPU, in one session, for about a second.
// Unimplemented when the card cannot.
absl::StatusOr<NvencSpeed> MeasureNvenc(nvidia::CudaGpu& gpu, plan::VideoCodec codec,
                                        plan::Preset preset);

}  // namespace transcoded::self_test
