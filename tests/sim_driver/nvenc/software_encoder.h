#pragma once

#include <optional>
#include <vector>

#include "tests/sim_driver/libav.h"
#include "tests/sim_driver/nvenc/bitstream.h"
#include "tests/sim_driver/nvenc/config.h"
#include "tests/sim_driver/nvenc/reorder.h"

namespace transcoded::sim {

struct PictureToCode {
  Libav<AVFrame> frame;
  int64_t position = 0;  // In display order; 0 is an IDR.
  bool with_headers = false;
  std::vector<Metadata> metadata;
};

// x264, x265 or libaom, at their fastest, on one thread and without delay. Thread-compatible.
class SoftwareEncoder {
 public:
  explicit SoftwareEncoder(const EncoderConfig& config)
      : config_(config), reorderer_(config.codec) {}

  // The parameter sets, or the sequence header.
  const Bytes& Headers();
  // Takes pictures in coding order.
  Bytes Encode(const PictureToCode& picture);

 private:
  void Open();
  Bytes Run(AVFrame& frame, bool key);

  const EncoderConfig config_;
  Libav<AVCodecContext> context_;  // Opened on first use: many sessions only ask for the caps.
  Reorderer reorderer_;
  Bytes headers_;
  int64_t pictures_ = 0;
};

}  // namespace transcoded::sim
