#pragma once

// clang-format off
#include <ffnvcodec/dynlink_cuda.h>
#include <ffnvcodec/dynlink_nvcuvid.h>
// clang-format on

#include <atomic>
#include <memory>
#include <vector>

#include "tests/sim_driver/libav.h"
#include "tests/sim_driver/machine/faults.h"

namespace transcoded::sim {

// What one decode callback is about: a frame or a field, as slices that each begin 00 00 01.
struct CodedSlices {
  std::vector<uint8_t> bytes;
  std::vector<unsigned> offsets;
  bool field = false;
  bool bottom_field = false;
};

// libavcodec cannot parse without decoding, so the parser decodes, and cuvidDecodePicture only
// puts the finished picture in a decoder's surface. Other threads read it once it is displayed.
struct Picture {
  Libav<AVFrame> frame;  // Not cropped.
  CUVIDEOFORMAT format;
  Size greatest;           // AV1's, for the whole sequence.
  bool predicted = false;  // Known only for VP8 and AV1.
  int parser = 0;          // Which of the process's parsers it came from.
  std::atomic<bool> damaged = false;

  // Only the parser's thread uses these.
  std::vector<CodedSlices> parts;  // Two for a pair of H.264 fields.
  size_t announced_parts = 0;
};

// What this thread's parser is calling back about.
struct ParserCallback {
  bool sequence = false;
  std::shared_ptr<Picture> picture;
};
ParserCallback& CurrentParserCallback();

inline constexpr unsigned kMaxDecodeSurfaces = 32;

}  // namespace transcoded::sim
