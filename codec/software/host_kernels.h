#pragma once

// Runs the GPU kernels' per-pixel source on the host.

#include <string_view>

#include "codec/pixel/kernels.h"

namespace transcoded::software {

// Runs one layer of the kernel of that name over `extent`. `parameters` points to its struct.
void RunOnHost(std::string_view kernel, const void* parameters, const pixel::Plane& extent,
               int layer);

// Between views of the same size and depth.
void CopyOnHost(const pixel::Planes& source, const pixel::Planes& target);

}  // namespace transcoded::software
