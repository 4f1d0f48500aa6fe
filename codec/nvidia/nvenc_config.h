#pragma once

#include "codec/nvidia/capabilities.h"
#include "codec/nvidia/nvenc_handle.h"
#include "codec/plan/nvenc_plan.h"

namespace transcoded::nvidia {

// What a session is initialised with.
struct NvencConfig {
  NV_ENC_INITIALIZE_PARAMS initialize{};
  NV_ENC_CONFIG config{};
  // As far as the card has them.
  plan::NvencTools tools;

  // Pointing at `config`, and so valid only as long as this is.
  NV_ENC_INITIALIZE_PARAMS Parameters() {
    initialize.encodeConfig = &config;
    return initialize;
  }
};

// The driver's own preset, changed to fit the settings and what the card supports. Unimplemented
// when the tuning asks for what it does not.
absl::StatusOr<NvencConfig> MakeNvencConfig(NvencHandle& session,
                                            const plan::EncoderSettings& settings,
                                            const CodecSupport& support);

}  // namespace transcoded::nvidia
