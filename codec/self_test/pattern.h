#pragma once

// The pictures that the self-test sends through a card, and how it judges what comes back.

#include <vector>

#include "codec/nvidia/gpu_queue.h"
#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded::self_test {

// Large enough for every engine, and not a whole number of macroblocks.
inline constexpr plan::Size kPatternSize{320, 180};

// Frame `number` of diagonal bands that move, on the host. Every size shows the same picture, and
// each frame is about 9 levels from the next.
absl::StatusOr<stage::Frame> DrawPattern(AVPixelFormat format, plan::Size size, int number);

// Uploads and converts as a job does.
absl::StatusOr<std::vector<stage::Frame>> PatternOnGpu(nvidia::GpuQueue& gpu_queue,
                                                       plan::Size drawn, plan::Size size,
                                                       AVPixelFormat format, int first, int count);

// Fails with kWrongPictures, naming `stage`, unless the pictures are equal to within `mean_error`
// levels of 8 bits. `frame` may be on the GPU.
absl::Status CheckPicture(nvidia::GpuQueue& gpu_queue, const stage::Frame& frame,
                          const stage::Frame& expected, double mean_error, const char* stage);

// For the pattern, at a constant quality. A frame's number is its time.
plan::EncoderSettings SelfTestSettings(plan::VideoCodec codec, plan::Preset preset,
                                       plan::Size size = kPatternSize);

// Passes every packet, and then the end.
absl::StatusOr<std::vector<stage::Frame>> DecodeAll(stage::Decoder& decoder,
                                                    const std::vector<media::PacketPtr>& packets);

}  // namespace transcoded::self_test
