#pragma once

#include <array>
#include <cstdint>

#include "server/daemon/schedule/route.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::schedule {

// What tasks share in time. A unit of each is one engine, one core, or one of the
// multiprocessors that the CUDA encoder runs on.
enum Resource { kNvdec, kNvenc, kCores, kCudaCores };
inline constexpr std::array kResources = {kNvdec, kNvenc, kCores, kCudaCores};
using PerResource = std::array<double, kResources.size()>;

// Opening the input and closing the output, during which a task uses next to nothing.
inline constexpr Seconds kTaskOverhead = 0.03;

struct Cost {
  PerResource seconds{};            // On one unit.
  Seconds longest_session = 0;      // The most NVENC time in one encode, which has only one engine.
  Seconds longest_cuda_encode = 0;  // However many multiprocessors are free.
  int64_t memory_bytes = 0;
  int sessions = 0;
};

// The first estimate, from published engine speeds. The scheduler corrects it as tasks finish.
Cost EstimateCost(const Work& work, const Route& route, const Card& decoder, const Card& encoder);

// The CUDA encoder works through each frame in a wavefront, so one encode takes this long even on
// an idle card.
Seconds CudaEncodeTime(const VideoStage& stage, const Card& card);

// Whether a GPU that has yet to be started could be of use, to a machine with this many cores.
bool RepaysGpuStart(const Work& work, double cores);

// What scoring a stage holds, wherever its frames are.
int64_t ScoringBytes(const VideoStage& stage);

}  // namespace transcoded::schedule
