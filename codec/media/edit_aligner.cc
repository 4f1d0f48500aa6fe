#include "codec/media/edit_aligner.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded::media {
namespace {

// H.264 and HEVC reorder no further than this.
constexpr int kMostReordering = 16;

}  // namespace

absl::Status EditAligner::Align(AVPacket& packet, const Peek& peek) {
  if (packet.pts == AV_NOPTS_VALUE || packet.dts == AV_NOPTS_VALUE) return absl::OkStatus();
  // A reordered edit ends with hidden packets, so the next one steps back.
  if (packet.dts <= std::exchange(last_dts_, packet.dts)) {
    ASSIGN_OR_RETURN(shift_, FindShift(packet, peek));
  }
  packet.pts = av_sat_add64(packet.pts, shift_);
  packet.dts = av_sat_add64(packet.dts, shift_);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> EditAligner::FindShift(const AVPacket& first, const Peek& peek) const {
  int64_t earliest = IsHidden(first) ? INT64_MAX : first.pts;
  int64_t dts = first.dts;
  for (size_t skip = 0, after_shown = 0; after_shown < kMostReordering; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* packet, peek(skip));
    if (packet != nullptr && packet->stream_index != first.stream_index) continue;
    if (packet == nullptr || packet->dts <= std::exchange(dts, packet->dts)) break;
    if (!IsHidden(*packet)) earliest = std::min(earliest, packet->pts);
    if (earliest != INT64_MAX) ++after_shown;
  }
  if (earliest == INT64_MAX) return 0;
  const auto shift_to = [&](Micros start) {
    return av_sat_sub64(ToTicks(start, time_base_), earliest);
  };
  const int64_t shift = shift_to(*std::ranges::min_element(
      starts_, {}, [&](Micros start) { return std::abs(static_cast<double>(shift_to(start))); }));
  const int64_t most = kMostReordering * std::clamp<int64_t>(first.duration, 1, INT_MAX);
  return shift >= -most && shift <= most ? shift : 0;
}

}  // namespace transcoded::media
