#pragma once

#include <optional>
#include <string>

#include "codec/nvidia/nvdec_session.h"
#include "codec/stage/frame.h"

namespace transcoded::nvidia {

inline constexpr int kMostNvdecSurfaces = 32;

// What holds for every picture from one sequence header to the next.
struct NvdecSequence {
  NvdecShape shape;
  AVPixelFormat pixels = AV_PIX_FMT_NONE;
  // The part of the coded picture that is shown.
  plan::Rect visible;
  stage::FrameInfo info;
};

// Corrects what the parser is known to get wrong. `stated_size` is the cropped size by another
// reading of the headers. Unimplemented when the sequence is beyond `nvdec`.
absl::StatusOr<NvdecSequence> ReadNvdecSequence(const CUVIDEOFORMAT& format,
                                                const std::string& codec,
                                                std::optional<plan::Size> stated_size,
                                                int spare_surfaces,
                                                const EngineCapabilities& nvdec);

// For these the parser rounds the width down to whole macroblocks.
inline bool IsMpeg1Or2(cudaVideoCodec codec) {
  return codec == cudaVideoCodec_MPEG1 || codec == cudaVideoCodec_MPEG2;
}
inline constexpr int kMacroblockSide = 16;

}  // namespace transcoded::nvidia
