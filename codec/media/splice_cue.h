#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "codec/plan/units.h"

namespace transcoded::media {

// An SCTE-35 message, such as the one that marks a break for advertisements.
struct SpliceCue {
  enum class Kind {
    // A break begins.
    kOut,
    // The break with the same event ID ends.
    kIn,
    kOther,
  };

  Kind kind = Kind::kOther;
  uint32_t event_id = 0;
  // On the output's clock.
  Micros time{0};
  // How long the break is planned to last.
  std::optional<Micros> duration;
  // The whole splice_info_section, as it arrived. Empty for the planned end of a break.
  std::vector<uint8_t> section;
};

}  // namespace transcoded::media
