#pragma once

// Runs the GPU kernels' per-pixel source on the host.

#include "codec/pixel/color_map.h"
#include "codec/pixel/deinterlace.h"
#include "codec/pixel/fill.h"

namespace transcoded {

void RunOnHost(const pixel::Fill& fill);
void RunOnHost(const pixel::Deinterlace& deinterlace);
void RunOnHost(const pixel::ColorMap& map);

// Between views of the same size and depth.
void CopyOnHost(const pixel::Planes& source, const pixel::Planes& target);

}  // namespace transcoded
