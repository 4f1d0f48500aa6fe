#pragma once

// What NVENC is asked for, as far as that does not depend on the card.

#include "absl/status/statusor.h"
#include "codec/plan/level.h"

namespace transcoded::plan {

// The coding tools of a preset, as NVIDIA's guides advise them, changed by the tuning.
struct NvencTools {
  // P1 to P7.
  int preset = 1;
  // NVENC's own tuning for low latency, rather than that for high quality.
  bool low_latency = false;
  int b_frames = 0;
  int lookahead = 0;
  bool spatial_aq = false;
  bool temporal_aq = false;
  Multipass multipass = Multipass::kOff;

  // Enough for what the encoder holds back, with a few over to keep it busy.
  int Buffers() const;
};

NvencTools ChooseNvencTools(const EncoderSettings& settings);

// The driver fills in a missing peak or buffer from a level of its own choosing, which silently
// limits the quality; and it refuses what passes a named level. So it is given all of them.
struct NvencRate {
  // Its limits are the driver's, which are a little below the standard's.
  Level level;
  // The average; lower than was asked for when a named level does not allow that.
  int64_t bitrate = 0;
  // Both zero with a constant QP.
  int64_t max_bitrate = 0;
  int64_t buffer_bits = 0;
};

// Unimplemented when the driver is known to refuse the settings.
absl::StatusOr<NvencRate> ChooseNvencRate(const EncoderSettings& settings);

}  // namespace transcoded::plan
