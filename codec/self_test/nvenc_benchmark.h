#pragma once

#include "absl/status/statusor.h"
#include "codec/plan/request.h"

namespace transcoded {

class CudaGpu;

struct NvencSpeed {
  int frames = 0;
  double seconds = 0;
  // Apart from `seconds`.
  double open_seconds = 0;
};

// Encodes 1080p pictures that are already on the GPU, in one session, for about a second.
// Unimplemented when the card cannot.
absl::StatusOr<NvencSpeed> MeasureNvenc(CudaGpu& gpu, VideoCodec codec, Preset preset);

}  // namespace transcoded
