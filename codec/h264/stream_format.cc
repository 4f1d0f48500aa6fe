#include "codec/h264/stream_format.h"

#include <algorithm>

#include "base/errors.h"
#include "codec/plan/cuda_plan.h"
#include "codec/plan/level.h"

namespace transcoded::h264 {
namespace {

constexpr int kDefaultLookahead = 16;

// MaxVmvR of the standard's table A-1.
int VerticalRangeOf(int level) {
  return 4 * (level < 11 ? 64 : level < 21 ? 128 : level < 31 ? 256 : 512);
}

}  // namespace

absl::StatusOr<StreamFormat> StreamFormat::For(const plan::EncoderSettings& settings) {
  const plan::Tuning& tuning = settings.tuning;
  const bool immediate = settings.low_latency && tuning.b_references != true;
  StreamFormat format{
      .grid = {(settings.size.width + 15) / 16, (settings.size.height + 15) / 16},
      .b_frames = std::min(tuning.b_frames.value_or(immediate ? 0 : plan::kMostCudaBFrames),
                           plan::kMostCudaBFrames),
      .lookahead =
          tuning.qp ? 0 : tuning.lookahead.value_or(settings.low_latency ? 0 : kDefaultLookahead)};
  format.pyramid = format.b_frames > 1 && tuning.b_references != false;

  const std::vector<plan::Level> levels = plan::PossibleLevels(settings);
  if (levels.empty())
    return Error(kInvalidSpec, "no level of H.264 holds this size and frame rate");
  const plan::RateControl& rate = settings.rate;
  const int64_t peak =
      rate.max_bitrate != 0 ? rate.max_bitrate : plan::kPeakOverAverage * rate.bitrate;
  const auto lowest = std::ranges::find_if(levels, [&](const plan::Level& level) {
    return level.longest_side >= std::max(format.grid.columns, format.grid.rows) &&
           level.max_references >= format.reference_frames() && level.max_bitrate >= peak &&
           level.max_buffer_bits >= rate.buffer_bits;
  });
  const plan::Level& level = lowest != levels.end() ? *lowest : levels.back();
  format.level = level.tenths;
  format.vertical_range = VerticalRangeOf(level.tenths);
  if (level.max_references < format.reference_frames()) format.pyramid = false;
  return format;
}

}  // namespace transcoded::h264
