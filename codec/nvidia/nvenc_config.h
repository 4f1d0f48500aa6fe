#pragma once

#include "codec/nvidia/capabilities.h"
#include "codec/nvidia/nvenc_handle.h"
#include "codec/plan/plan.h"

namespace transcoded {

// What a session is initialised with.
struct NvencConfig {
  NV_ENC_INITIALIZE_PARAMS initialize{};
  NV_ENC_CONFIG config{};

  int BFrames() const { return std::max(config.frameIntervalP - 1, 0); }
  int Lookahead() const {
    return config.rcParams.enableLookahead != 0 ? config.rcParams.lookaheadDepth : 0;
  }
  // Pointing at `config`, and so valid only as long as this is.
  NV_ENC_INITIALIZE_PARAMS Parameters() {
    initialize.encodeConfig = &config;
    return initialize;
  }
};

// The driver's own preset, changed to fit the settings and what the card supports.
absl::StatusOr<NvencConfig> MakeNvencConfig(NvencHandle& session, const EncoderSettings& settings,
                                            const CodecSupport& support);

}  // namespace transcoded
