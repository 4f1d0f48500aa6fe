#include "codec/plan/part_plan.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace transcoded::plan {
namespace {

// Each part begins with a keyframe and a fresh lookahead. At this length that costs 2% in size.
constexpr Micros kShortestPart = std::chrono::seconds(10);
constexpr Micros kShortestCudaPart = std::chrono::seconds(6);
// Each part opens two decoders, and decodes the reference from a keyframe before it.
constexpr Micros kShortestScoredPart = std::chrono::seconds(15);

// A part cannot know how full the last one left the rate buffer. So it takes half the buffer, which
// lets the bursts on both sides of a seam fit, and a rate at which it has paid that back by its
// end.
RateControl RateOfPart(RateControl rate) {
  rate.buffer_bits /= 2;
  rate.max_bitrate -= rate.buffer_bits / (kShortestPart / std::chrono::seconds(1));
  return rate;
}

std::vector<const RenditionPlan*> SplittableRenditions(std::span<const Plan> plans) {
  std::vector<const RenditionPlan*> renditions;
  for (const Plan& plan : plans) {
    for (const VariantPlan& variant : plan.variants) {
      if (plan.splittable && variant.rendition) renditions.push_back(&*variant.rendition);
    }
  }
  return renditions;
}

bool CanBeCut(const SourceInfo& source) {
  if (!source.video || !source.video->has_timestamps) return false;
  const VideoInfo& video = *source.video;
  // Only an index shows that a time occurs once in the file.
  const std::string& codec = video.codec;
  const bool indexed = NeedsIndexToSplit(source)
                           ? codec == "h264" || codec == "hevc" || codec == "mpeg2video"
                           : absl::StartsWith(source.container, "mov") ||
                                 absl::StartsWith(source.container, "matroska");
  if (!indexed) return false;
  // Begun mid-stream, libavcodec misjudges the field period, and drops most B-frames.
  if (video.codec == "mpeg4" && video.interlaced) return false;
  // A palette comes only with the first picture.
  if (video.pixel_format == "pal8") return false;
  // A time can occur in each edit of an edit list, and a cut must not part two fields.
  const auto has_edits = [](const TrackInfo& track) { return track.structure.several_edits; };
  return std::ranges::none_of(source.tracks, has_edits) && !video.coded_as_fields;
}

Micros RoundUpToCuts(Micros length, std::span<const Plan> plans) {
  const Micros grid = CutGrid(plans).value_or(length);
  return (length + grid - Micros(1)) / grid * grid;
}

}  // namespace

bool CapMayBreakAtSeams(const RateControl& rate) {
  return rate.max_bitrate != 0 && rate.mode != RateControl::Mode::kQuality &&
         rate.bitrate >= RateOfPart(rate).max_bitrate;
}

bool NeedsIndexToSplit(const SourceInfo& source) { return source.container == "mpegts"; }

bool IsSplittable(const SourceInfo& source, const Plan& plan) {
  if (plan.live || !plan.expected_duration || !plan.video) return false;
  const auto can_be_cut = [&](const auto& use) {
    // Only the main input of a job without pieces is given an index.
    const SourceInfo& input = source.Input(use.input);
    return CanBeCut(input) && !NeedsIndexToSplit(input);
  };
  if (plan.pieces.empty() ? !CanBeCut(source) : !std::ranges::all_of(plan.pieces, can_be_cut))
    return false;
  if (plan.comparison && !can_be_cut(*plan.comparison)) return false;
  // A part would not see the frames around its range, or know which of them its neighbour shows.
  if (plan.clip_by_shot && (!plan.pieces.empty() || plan.video->constant_rate)) return false;
  if (plan.IsImages()) return plan.numbered_stills || plan.sprites || plan.IsArray();
  return std::ranges::all_of(plan.variants, [&](const VariantPlan& variant) {
    if (!variant.rendition) return false;
    const EncoderSettings& encoder = variant.rendition->encoder;
    // Broadcast equipment follows the buffer model that the stream signals, which a seam restarts.
    if (plan.container == Container::kTs && encoder.rate.mode == RateControl::Mode::kConstant) {
      return false;
    }
    // SVT-AV1 and libvpx cap an average bitrate with a buffer of their own choosing.
    return (encoder.codec != VideoCodec::kAv1 && encoder.codec != VideoCodec::kVp9) ||
           encoder.rate.max_bitrate == 0 || encoder.rate.mode == RateControl::Mode::kQuality;
  });
}

bool CanShareCuts(std::span<const Plan> plans) {
  const Micros grid = CutGrid(plans).value_or(Micros(0));
  return std::ranges::all_of(SplittableRenditions(plans), [&](const RenditionPlan* rendition) {
    return !rendition->keyframe_interval || grid % *rendition->keyframe_interval == Micros(0);
  });
}

std::optional<Micros> CutGrid(std::span<const Plan> plans) {
  // Clips by shot are decoded from well before a cut, so a source's keyframe there saves nothing.
  const auto by_shot = [](const Plan& plan) { return plan.splittable && plan.clip_by_shot; };
  Micros grid{std::ranges::any_of(plans, by_shot) ? 1 : 0};
  for (const RenditionPlan* rendition : SplittableRenditions(plans)) {
    // Cuts at the source's keyframes could leave a part too short to pay back its buffer.
    if (rendition->encoder.rate.max_bitrate != 0) grid = std::max(grid, Micros(1));
    grid = std::max(grid, rendition->keyframe_interval.value_or(Micros(0)));
  }
  return grid > Micros(0) ? std::optional(grid) : std::nullopt;
}

Micros ShortestPart(std::span<const Plan> plans) {
  const bool only_scores = std::ranges::all_of(
      plans, [](const Plan& plan) { return !plan.splittable || plan.comparison; });
  return RoundUpToCuts(only_scores ? kShortestScoredPart : kShortestPart, plans);
}

Micros ShortestCudaPart(std::span<const Plan> plans) {
  // RateOfPart counts on the usual length.
  const bool capped = std::ranges::any_of(SplittableRenditions(plans), [](const auto* rendition) {
    return rendition->encoder.rate.max_bitrate != 0;
  });
  return RoundUpToCuts(capped ? kShortestPart : kShortestCudaPart, plans);
}

void FitRatesToParts(Plan& plan) {
  for (VariantPlan& variant : plan.variants) {
    if (!variant.rendition) continue;
    RateControl& rate = variant.rendition->encoder.rate;
    if (CapMayBreakAtSeams(rate)) {
      // Encoders steer their buffer above half full, so the part before should leave that much.
      rate.initial_buffer_bits = rate.buffer_bits / 2;
    } else {
      rate = RateOfPart(rate);
    }
  }
}

}  // namespace transcoded::plan
