#pragma once

#include <array>
#include <cstdint>

#include "server/daemon/schedule/route.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::schedule {

// What tasks share in time. A unit of each is one engine or one core.
enum Resource { kNvdec, kNvenc, kCores };
inline constexpr std::array kResources = {kNvdec, kNvenc, kCores};
using PerResource = std::array<double, kResources.size()>;

// Opening the input and closing the output, during which a task uses next to nothing.
inline constexpr Seconds kTaskOverhead = 0.03;

struct Cost {
  PerResource seconds{};        // On one unit.
  Seconds longest_session = 0;  // The most NVENC time in one encode, which has only one engine.
  int64_t memory_bytes = 0;
  int sessions = 0;
};

// The first estimate, from published engine speeds. The scheduler corrects it as tasks finish.
Cost EstimateCost(const Work& work, const Route& route, const Card& decoder, const Card& encoder);

// Whether a GPU that has yet to be started could be of use, to a machine with this many cores.
bool RepaysGpuStart(const Work& work, double cores);

}  // namespace transcoded::schedule
