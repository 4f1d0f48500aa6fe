#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "codec/h264/picture.h"

namespace transcoded::h264 {

// Writes a picture as one slice, with its start code. `coded` is in host memory.
absl::StatusOr<std::vector<uint8_t>> WriteSlice(const Picture& picture, const CodedPicture& coded,
                                                bool allows_8x8);

}  // namespace transcoded::h264
