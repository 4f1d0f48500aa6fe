#pragma once

#include <cstddef>

#include "tests/sim_driver/libav.h"
#include "tests/sim_driver/nvenc/config.h"

namespace transcoded::sim {

// How an encoder's input lies in memory. Chroma starts at pitch x height.
struct InputLayout {
  NV_ENC_BUFFER_FORMAT format = NV_ENC_BUFFER_FORMAT_UNDEFINED;
  Size size;
  size_t pitch = 0;

  int depth() const { return format == NV_ENC_BUFFER_FORMAT_YUV420_10BIT ? 10 : 8; }
  size_t row_bytes() const { return size.width * (depth() == 8 ? 1 : 2); }
  size_t bytes() const { return pitch * (size.height + (size.height + 1) / 2); }
};

AVPixelFormat PixelFormat(const EncoderConfig& config);

// A frame of the encoder's size and depth, with undefined contents.
Libav<AVFrame> AllocateFrame(const EncoderConfig& config);

// Fills `frame` from the top left of the input.
void ReadInput(const InputLayout& layout, const uint8_t* input, AVFrame& frame);

}  // namespace transcoded::sim
