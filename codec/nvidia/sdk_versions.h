#pragma once

// Everything that differs between versions 11.1 and 13.0 of the Video Codec SDK.

#include <optional>

#include "codec/nvidia/driver.h"
#include "codec/plan/level.h"

namespace transcoded::nvidia {

// How NVDEC hands over pictures of some chroma format and depth.
struct SurfaceFormat {
  cudaVideoSurfaceFormat nvdec;
  AVPixelFormat pixels;
  int chroma;
};

// 4:2:2 needs SDK 13, except in JPEG, which the driver hands over as 4:2:0.
std::optional<SurfaceFormat> SurfaceFormatFor(cudaVideoCodec codec, cudaVideoChromaFormat chroma,
                                              int bit_depth);

// AV1 needs SDK 12.
std::optional<GUID> NvencCodecOf(plan::VideoCodec codec);

void SetBitDepth(int bit_depth, NV_ENC_CONFIG_H264& config);
void SetBitDepth(int bit_depth, NV_ENC_CONFIG_HEVC& config);

struct NvencReferences {
  // Zero leaves it to the driver.
  uint32_t count = 0;
  NV_ENC_BFRAME_REF_MODE b_frames = NV_ENC_BFRAME_REF_MODE_DISABLED;
};

// Only for a build in which NvencCodecOf knows AV1.
void ConfigureAv1(const plan::EncoderSettings& settings, const plan::Level& level,
                  const NvencReferences& references, NV_ENC_CONFIG& config);

}  // namespace transcoded::nvidia
