#include "codec/plan/color.h"

#include <algorithm>

namespace transcoded::plan {
namespace {

constexpr double kUsualPeakNits = 1000;
constexpr double kLeastCrediblePeakNits = 100;
constexpr double kPqPeakNits = 10000;

bool IsTagged(AVColorPrimaries primaries) {
  return primaries == AVCOL_PRI_BT709 ||
         (primaries >= AVCOL_PRI_BT470M && primaries <= AVCOL_PRI_SMPTE432) ||
         primaries == AVCOL_PRI_EBU3213;
}

bool IsTagged(AVColorTransferCharacteristic transfer) {
  return transfer == AVCOL_TRC_BT709 ||
         (transfer >= AVCOL_TRC_GAMMA22 && transfer <= AVCOL_TRC_ARIB_STD_B67);
}

bool IsTagged(AVColorSpace matrix) {
  return matrix == AVCOL_SPC_BT709 || (matrix >= AVCOL_SPC_FCC && matrix <= AVCOL_SPC_ICTCP);
}

Color UsualCompanionsOf(AVColorSpace matrix) {
  switch (matrix) {
    case AVCOL_SPC_BT2020_NCL:
    case AVCOL_SPC_BT2020_CL:
      return {AVCOL_PRI_BT2020, AVCOL_TRC_BT2020_10};
    case AVCOL_SPC_SMPTE170M:
      return {AVCOL_PRI_SMPTE170M, AVCOL_TRC_SMPTE170M};
    default:
      return kBt709;
  }
}

}  // namespace

Color AssumeMissingTags(Color color, int width, int height) {
  if (!IsTagged(color.matrix)) {
    const bool high_definition = width >= 1280 || height > 576;
    color.matrix = color.IsHdr() || color.primaries == AVCOL_PRI_BT2020 ? AVCOL_SPC_BT2020_NCL
                   : high_definition                                    ? AVCOL_SPC_BT709
                                                                        : AVCOL_SPC_SMPTE170M;
  }
  const Color usual = UsualCompanionsOf(color.matrix);
  if (!IsTagged(color.primaries)) color.primaries = usual.primaries;
  if (!IsTagged(color.transfer)) color.transfer = usual.transfer;
  return color;
}

Color ColorOfFrame(const Color& frame, const Color& stream) {
  if (!IsTagged(frame.matrix)) {
    Color color = stream;
    color.full_range |= frame.full_range;
    return color;
  }
  Color color = frame;
  if (!IsTagged(color.primaries)) color.primaries = stream.primaries;
  // Broadcast HLG is tagged as SDR BT.2020, with the real transfer in a message of its own.
  const bool same_signal = color.primaries == stream.primaries && color.matrix == stream.matrix;
  if (same_signal && !color.IsHdr()) color.transfer = stream.transfer;
  if (!IsTagged(color.transfer)) color.transfer = UsualCompanionsOf(color.matrix).transfer;
  return color;
}

double PeakNits(const Color& color, const HdrMetadata& metadata) {
  // HLG is relative to its display, and is rendered for the reference one.
  if (color.transfer != AVCOL_TRC_SMPTE2084) return kUsualPeakNits;
  const double content = metadata.light ? metadata.light->max_pixel : 0;
  const double display = metadata.mastering ? metadata.mastering->max_nits : 0;
  const double peak = content >= kLeastCrediblePeakNits   ? content
                      : display >= kLeastCrediblePeakNits ? display
                                                          : kUsualPeakNits;
  return std::min(peak, kPqPeakNits);
}

}  // namespace transcoded::plan
