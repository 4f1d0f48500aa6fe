#pragma once

// clang-format off
#include <ffnvcodec/dynlink_cuda.h>
#include <ffnvcodec/dynlink_nvcuvid.h>
// clang-format on

#include <atomic>
#include <memory>

#include "tests/sim_driver/libav.h"

namespace transcoded::sim {

// libavcodec cannot parse without decoding, so the parser decodes, and cuvidDecodePicture only
// puts the finished picture in a decoder's surface. Other threads read it once it is displayed.
struct Picture {
  Libav<AVFrame> frame;  // Not cropped.
  CUVIDEOFORMAT format;
  std::atomic<bool> damaged = false;
};

// What this thread's parser is calling back about.
struct ParserCallback {
  bool sequence = false;
  std::shared_ptr<Picture> picture;
};
ParserCallback& CurrentParserCallback();

inline constexpr unsigned kMaxDecodeSurfaces = 32;

}  // namespace transcoded::sim
