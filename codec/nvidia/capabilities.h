#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "codec/nvidia/cuda_context.h"
#include "codec/plan/request.h"

namespace transcoded::nvidia {

// One format that an engine handles. The codec goes by FFmpeg's name.
struct CodecSupport {
  std::string codec;
  int bit_depth = 8;
  int chroma = 420;
  plan::Size least;
  plan::Size greatest;
  int64_t max_pixels = 0;

  // For encoders.
  int max_b_frames = 0;
  bool b_frames_as_references = false;
  bool lookahead = false;
  bool temporal_aq = false;
  // The driver is not asked about these. Only the self-test changes them.
  bool spatial_aq = true;
  bool multipass = true;
  bool low_latency = true;
  bool session_reuse = false;
};

struct EngineCapabilities {
  int engines = 0;
  std::vector<CodecSupport> formats;
  // Why there are none.
  std::string detail;

  // Null when the format or the size is beyond the engine.
  const CodecSupport* Find(std::string_view codec, int bit_depth, int chroma,
                           plan::Size size) const;
};

// A card or a container without the engine is no failure: the result is then empty, and says why.
absl::StatusOr<EngineCapabilities> QueryNvdec(CudaContext& context);
// Opens a real session, so it fails with kNoEncoderSession while all are taken.
absl::StatusOr<EngineCapabilities> QueryNvenc(CudaContext& context,
                                              std::atomic<int>& open_sessions);

// Unset for a codec that is never given to NVDEC.
std::optional<cudaVideoCodec> NvdecCodecOf(std::string_view codec);

}  // namespace transcoded::nvidia
