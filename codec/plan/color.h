#pragma once

#include <array>
#include <cstdint>
#include <optional>

extern "C" {
#include <libavutil/pixfmt.h>
}

namespace transcoded::plan {

// What a picture's numbers mean. The values are those of ITU-T H.273.
struct Color {
  AVColorPrimaries primaries = AVCOL_PRI_UNSPECIFIED;
  AVColorTransferCharacteristic transfer = AVCOL_TRC_UNSPECIFIED;
  AVColorSpace matrix = AVCOL_SPC_UNSPECIFIED;
  bool full_range = false;

  bool IsHdr() const {
    return transfer == AVCOL_TRC_SMPTE2084 || transfer == AVCOL_TRC_ARIB_STD_B67;
  }
  bool operator==(const Color&) const = default;
};

inline constexpr Color kBt709{AVCOL_PRI_BT709, AVCOL_TRC_BT709, AVCOL_SPC_BT709, false};

// SMPTE ST 2086.
struct MasteringDisplay {
  using Chromaticity = std::array<double, 2>;
  std::array<Chromaticity, 3> red_green_blue{};
  Chromaticity white{};
  double max_nits = 0;
  double min_nits = 0;
};

// CTA-861.3, in nits.
struct ContentLight {
  int max_pixel = 0;
  int max_frame_average = 0;
};

struct HdrMetadata {
  std::optional<MasteringDisplay> mastering;
  std::optional<ContentLight> light;
};

// Fills in missing tags the way players do, from the picture's size.
Color AssumeMissingTags(Color color, int width, int height);

// The colour of a frame in a stream that began as `stream`. Decoders do not see the container's
// tags, so only tags that a frame really has count as a change.
Color ColorOfFrame(const Color& frame, const Color& stream);

// The brightest level that tone mapping must make room for.
double PeakNits(const Color& color, const HdrMetadata& metadata);

}  // namespace transcoded::plan
