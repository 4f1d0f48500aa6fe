#pragma once

// Each stage queues its work on a lane, which must outlive it. Device frames are packed, and pass
// only between stages of the same lane.

#include <memory>
#include <string>

#include "codec/nvidia/lane.h"
#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded {

std::unique_ptr<Converter> MakeCudaConverter(Lane& lane);

// NVENC on `gpu`. `lane` copies frames in: device frames of its own, from the same GPU or from one
// with peer access, or packed frames in pinned memory.
absl::StatusOr<std::unique_ptr<Encoder>> OpenNvencEncoder(CudaGpu& gpu, Lane& lane,
                                                          const EncoderSettings& settings);

}  // namespace transcoded
