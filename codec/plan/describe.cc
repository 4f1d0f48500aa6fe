#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "codec/plan/container.h"
#include "codec/plan/plan.h"

namespace transcoded::plan {
namespace {

std::string DescribeRate(const RenditionPlan& rendition) {
  const EncoderSettings& encoder = rendition.encoder;
  const RateControl& rate = encoder.rate;
  if (encoder.tuning.qp) return absl::StrCat("constant QP ", *encoder.tuning.qp);
  if (rate.mode == RateControl::Mode::kConstant) {
    return absl::StrCat("constant ", rate.bitrate / 1000, " kbit/s");
  }
  std::string text = rate.mode == RateControl::Mode::kQuality
                         ? "constant quality"
                         : absl::StrCat("average ", rate.bitrate / 1000, " kbit/s");
  if (rendition.target) text = absl::StrCat("the quality for a VMAF of ", rendition.target->vmaf);
  if (rate.max_bitrate != 0) absl::StrAppend(&text, " up to ", rate.max_bitrate / 1000, " kbit/s");
  return text;
}

std::string DescribeRendition(const VideoPlan& video, const RenditionPlan& rendition) {
  const VideoInfo& source = video.source;
  const EncoderSettings& encoder = rendition.encoder;
  std::string text =
      absl::StrFormat("%s %dx%d, %d bit, %s", NameOf(encoder.codec), encoder.size.width,
                      encoder.size.height, encoder.bit_depth, DescribeRate(rendition));
  if (encoder.codec == VideoCodec::kRgb)
    text = absl::StrFormat("RGB %dx%d", encoder.size.width, encoder.size.height);
  if (source.interlaced && video.deinterlace != DeinterlaceMode::kOff) text += ", deinterlaced";
  if (!source.orientation.IsUpright()) text += ", turned upright";
  if (source.color.IsHdr()) text += encoder.color.IsHdr() ? ", HDR kept" : ", tone-mapped";
  if (rendition.scored) text += ", scored";
  if (video.spread) {
    absl::StrAppendFormat(&text, ", %d frames over %.3f s", video.spread->count,
                          ToSeconds(video.spread->length));
  } else if (video.constant_rate) {
    absl::StrAppendFormat(&text, ", %.5g frames/s", av_q2d(*video.constant_rate));
  }
  return text;
}

void DescribeEffects(const EffectsPlan& effects, std::vector<std::string>& steps) {
  for (const Overlay& overlay : effects.overlays) steps.push_back("draw " + overlay.input);
  if (const std::optional<BurnPlan>& burn = effects.burn) {
    steps.push_back("burn in " +
                    (burn->input.empty() ? absl::StrCat("track ", burn->track) : burn->input));
  }
  if (effects.fade)
    steps.push_back(
        absl::StrFormat("fade in and out over %.4g s", ToSeconds(effects.fade->length)));
}

}  // namespace

std::vector<std::string> DescribePlan(const Plan& plan, const SourceInfo& source) {
  std::vector<std::string> steps;
  for (const VariantPlan& variant : plan.variants) {
    steps.push_back(
        absl::StrCat("write ", variant.file_name, " as ", RulesOf(plan.container).label));
    if (!plan.video) continue;
    if (plan.comparison && variant.rendition) {
      const Size size = variant.rendition->encoder.size;
      steps.push_back(absl::StrFormat("score against %s at %dx%d", plan.comparison->input,
                                      size.width, size.height));
      continue;
    }
    const VideoInfo& video = plan.video->source;
    steps.push_back(absl::StrFormat(
        "track %d: %s %dx%d -> %s", video.track, video.codec, video.shape.size.width,
        video.shape.size.height,
        variant.rendition ? DescribeRendition(*plan.video, *variant.rendition) : "copy"));
  }
  if (const std::optional<Rect> crop = plan.video ? plan.video->crop : std::nullopt) {
    steps.push_back(
        absl::StrFormat("crop to %dx%d+%d+%d", crop->width, crop->height, crop->x, crop->y));
  }
  if (!plan.pieces.empty()) {
    const Piece& last = plan.pieces.back();
    steps.push_back(absl::StrFormat("join %d piece(s) into %.3f s", plan.pieces.size(),
                                    ToSeconds(last.at + last.length)));
  }
  if (plan.max_size != 0) steps.push_back(absl::StrCat("keep within ", plan.max_size, " bytes"));
  if (plan.video) DescribeEffects(plan.video->effects, steps);
  if (plan.package) {
    steps.push_back(absl::StrFormat("cut %s segments of %.4g s",
                                    plan.package->ts_segments ? "TS" : "CMAF",
                                    ToSeconds(plan.package->segment_duration)));
  }
  if (plan.clip_duration)
    steps.push_back(absl::StrFormat("cut clips of %.6g s", ToSeconds(*plan.clip_duration)));
  if (plan.clip_by_shot) steps.emplace_back("cut a clip for each shot");
  if (plan.sprites) {
    steps.push_back(absl::StrFormat("put up to %dx%d thumbnails on each %s", plan.sprites->columns,
                                    plan.sprites->rows, plan.sprites->sheet_pattern));
  }
  for (const TrackPlan& track : plan.tracks) {
    std::string action = track.encoder.empty() ? "copy" : track.encoder;
    if (track.channels != 0)
      absl::StrAppendFormat(&action, ", %d channels, %d Hz", track.channels, track.sample_rate);
    if (track.bitrate != 0) absl::StrAppend(&action, ", ", track.bitrate / 1000, " kbit/s");
    if (track.loudness) absl::StrAppend(&action, ", ", *track.loudness, " LUFS");
    const std::string sources =
        track.joined.empty() ? absl::StrCat(track.track) : absl::StrJoin(track.joined, "+");
    steps.push_back(absl::StrFormat("%strack %s: %s -> %s",
                                    track.input.empty() ? "" : track.input + ": ", sources,
                                    source.Input(track.input).tracks[track.track].codec, action));
  }
  return steps;
}

}  // namespace transcoded::plan
