#pragma once

// The pictures that the self-test sends through a card, and how it judges what comes back.

#include <vector>

#include "codec/nvidia/gpu_queue.h"
#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded {

// Large enough for every engine, and not a whole number of macroblocks.
inline constexpr Size kPatternSize{320, 180};

// Frame `number` of diagonal bands that move, on the host. Every size shows the same picture, and
// each frame is about 9 levels from the next.
absl::StatusOr<Frame> DrawPattern(AVPixelFormat format, Size size, int number);

// Uploads and converts as a job does.
absl::StatusOr<std::vector<Frame>> PatternOnGpu(GpuQueue& gpu_queue, Size drawn, Size size,
                                                AVPixelFormat format, int first, int count);

// Fails with kWrongPictures, naming `stage`, unless the pictures are equal to within `mean_error`
// levels of 8 bits. `frame` may be on the GPU.
absl::Status CheckPicture(GpuQueue& gpu_queue, const Frame& frame, const Frame& expected,
                          double mean_error, const char* stage);

// For the pattern, at a constant quality. A frame's number is its time.
EncoderSettings SelfTestSettings(VideoCodec codec, Preset preset, Size size = kPatternSize);

// Passes every packet, and then the end.
absl::StatusOr<std::vector<Frame>> DecodeAll(Decoder& decoder,
                                             const std::vector<PacketPtr>& packets);

}  // namespace transcoded
