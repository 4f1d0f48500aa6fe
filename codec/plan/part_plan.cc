#include "codec/plan/part_plan.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace transcoded {
namespace {

// Each part begins with a keyframe and a fresh lookahead. At this length that costs 2% in size.
constexpr Micros kShortestPart = std::chrono::seconds(10);

// A part cannot know how full the last one left the rate buffer. So it takes half the buffer, which
// lets the bursts on both sides of a seam fit, and a rate at which it has paid that back by its
// end.
RateControl RateOfPart(RateControl rate) {
  rate.buffer_bits /= 2;
  rate.max_bitrate -= rate.buffer_bits / (kShortestPart / std::chrono::seconds(1));
  return rate;
}

bool HasRoomUnderCap(const EncoderSettings& encoder) {
  const RateControl& rate = encoder.rate;
  if (rate.max_bitrate == 0 || rate.mode == RateControl::Mode::kQuality) return true;
  // SVT-AV1 caps an average bitrate by holding it constant.
  return encoder.codec != VideoCodec::kAv1 && rate.bitrate < RateOfPart(rate).max_bitrate;
}

}  // namespace

bool IsSplittable(const SourceInfo& source, const Plan& plan) {
  // Only an index shows that a time occurs once in the file.
  const bool indexed =
      absl::StartsWith(source.container, "mov") || absl::StartsWith(source.container, "matroska");
  if (!indexed || plan.live || !plan.expected_duration || !plan.video ||
      !plan.video->source.has_timestamps) {
    return false;
  }
  // Begun mid-stream, libavcodec misjudges the field period, and drops most B-frames.
  if (plan.video->source.codec == "mpeg4" && plan.video->source.interlaced) return false;
  // A palette comes only with the first picture.
  if (plan.video->source.pixel_format == "pal8") return false;
  // A time can occur in each piece of an edit list, and a cut must not part two fields.
  const auto in_pieces = [](const TrackInfo& track) { return track.structure.several_pieces; };
  if (std::ranges::any_of(source.tracks, in_pieces) || plan.video->source.coded_as_fields) {
    return false;
  }
  if (IsStills(plan.container)) return plan.numbered_stills && plan.video->constant_rate;
  const std::optional<Micros> grid = CutGrid(plan);
  return std::all_of(plan.outputs.begin(), plan.outputs.end(), [&](const OutputPlan& output) {
    if (!output.rendition) return false;
    const std::optional<Micros> interval = output.rendition->keyframe_interval;
    return HasRoomUnderCap(output.rendition->encoder) &&
           (!interval || grid.value_or(*interval) % *interval == Micros(0));
  });
}

std::optional<Micros> CutGrid(const Plan& plan) {
  Micros grid{0};
  for (const OutputPlan& output : plan.outputs) {
    if (!output.rendition) continue;
    // Cuts at the source's keyframes could leave a part too short to pay back its buffer.
    if (output.rendition->encoder.rate.max_bitrate != 0) grid = std::max(grid, Micros(1));
    grid = std::max(grid, output.rendition->keyframe_interval.value_or(Micros(0)));
  }
  return grid > Micros(0) ? std::optional(grid) : std::nullopt;
}

Micros ShortestPart(const Plan& plan) {
  const Micros grid = CutGrid(plan).value_or(kShortestPart);
  return (kShortestPart + grid - Micros(1)) / grid * grid;
}

void TightenCapsForParts(Plan& plan) {
  for (OutputPlan& output : plan.outputs) {
    if (output.rendition)
      output.rendition->encoder.rate = RateOfPart(output.rendition->encoder.rate);
  }
}

}  // namespace transcoded
