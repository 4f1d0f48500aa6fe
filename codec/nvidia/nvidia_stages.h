#pragma once

// Each stage queues its work on a lane, which must outlive it. Device frames are packed, and pass
// only between stages of the same lane.

#include <memory>
#include <string>

#include "codec/nvidia/lane.h"
#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded {

// NVDEC and its parser, for the packets of an ElementaryStreamFilter. A frame's `pts` is that of
// its packet, which should count 100 ns; no other timing, and no captions, come through. A stream
// that is beyond the GPU, from its start or later on, gives an Unimplemented status.
absl::StatusOr<std::unique_ptr<Decoder>> OpenNvdecDecoder(Lane& lane,
                                                          const AVCodecParameters& parameters,
                                                          bool low_latency);

std::unique_ptr<Converter> MakeCudaConverter(Lane& lane);

// NVENC on `gpu`. `lane` copies frames in: device frames of its own, from the same GPU or from one
// with peer access, or packed frames in pinned memory.
absl::StatusOr<std::unique_ptr<Encoder>> OpenNvencEncoder(CudaGpu& gpu, Lane& lane,
                                                          const EncoderSettings& settings);

}  // namespace transcoded
