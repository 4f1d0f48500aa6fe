#pragma once

#include <array>
#include <vector>

#include "absl/status/statusor.h"
#include "codec/pixel/jpeg_blocks.h"
#include "codec/plan/geometry.h"

namespace transcoded::jpeg {

// In scan order, for all three planes.
using Steps = std::array<uint8_t, 64>;

// A baseline JFIF file, with Huffman codes of its own. `coefficients` is in host memory.
absl::StatusOr<std::vector<uint8_t>> WriteFile(plan::Size size, const Steps& steps,
                                               const pixel::JpegCoefficients& coefficients);

}  // namespace transcoded::jpeg
