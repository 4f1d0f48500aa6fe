#include "codec/plan/dynamic_hdr_plan.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace transcoded::plan {
namespace {

using Obstacle = std::pair<bool, const char*>;

// Null if there is none.
const char* FirstObstacle(std::initializer_list<Obstacle> obstacles) {
  const Obstacle* found = std::ranges::find(obstacles, true, &Obstacle::first);
  return found != obstacles.end() ? found->second : nullptr;
}

// Both kinds describe the brightness of the whole frame, which only scaling and turning keep.
const char* WhyNoDynamicHdr(const VideoPlan& video, const RenditionPlan& rendition,
                            const Plan& plan) {
  const VideoInfo& source = video.source;
  const EncoderSettings& encoder = rendition.encoder;
  const Layout layout = rendition.geometry.LayoutFor(source.shape);
  return FirstObstacle(
      {{source.codec != "hevc" || encoder.codec != VideoCodec::kHevc,
        "it is carried only from HEVC to HEVC"},
       {encoder.color.transfer != source.color.transfer || encoder.bit_depth < source.bit_depth,
        "the video is tone-mapped, or has fewer bits"},
       {plan.live, "a live stream does not carry it"},
       {!plan.pieces.empty() || video.effects.Any(), "the video is edited"},
       {layout.source.width < source.shape.size.width - 1 ||
            layout.source.height < source.shape.size.height - 1 ||
            layout.target != Rect::Of(encoder.size),
        "the picture is cropped or given bars"}});
}

// Zero beyond the highest level.
int DolbyVisionLevel(const EncoderSettings& encoder) {
  struct Limit {
    double pixel_rate;
    int width;
  };
  constexpr double k720 = 1280 * 720;
  constexpr double k1080 = 1920 * 1080;
  constexpr double k2160 = 4 * k1080;
  constexpr Limit kLevels[] = {{24 * k720, 1280},   {30 * k720, 1280},   {24 * k1080, 1920},
                               {30 * k1080, 2560},  {60 * k1080, 3840},  {24 * k2160, 3840},
                               {30 * k2160, 3840},  {48 * k2160, 3840},  {60 * k2160, 3840},
                               {120 * k2160, 3840}, {120 * k2160, 7680}, {240 * k2160, 7680},
                               {480 * k2160, 7680}};
  // A phone's average rate can be a little over its nominal one.
  const double pixel_rate =
      0.995 * encoder.size.width * encoder.size.height * av_q2d(encoder.frame_rate);
  const Limit* level = std::ranges::find_if(kLevels, [&](const Limit& limit) {
    return pixel_rate <= limit.pixel_rate && encoder.size.width <= limit.width;
  });
  return level != std::end(kLevels) ? static_cast<int>(level - kLevels) + 1 : 0;
}

const char* WhyNoDolbyVision(const VideoInfo& source, const EncoderSettings& encoder,
                             Container container) {
  return FirstObstacle(
      {{!source.dolby_vision_is_portable,
        "only profile 8 is carried, with whole metadata in each frame"},
       {container != Container::kMp4 && container != Container::kMkv,
        "only MP4 and MKV files are given its record"},
       {source.color.full_range || source.bit_depth != encoder.bit_depth,
        "the video's range or bit depth changes"},
       {DolbyVisionLevel(encoder) == 0, "no level allows this size and frame rate"}});
}

}  // namespace

void PlanDynamicHdr(const VideoPlan& video, RenditionPlan& rendition, Plan& plan) {
  const VideoInfo& source = video.source;
  const auto warn = [&](const char* kind, const char* why) {
    plan.notes.Warn(Warning::kPictureInfoDropped,
                    absl::StrCat("dynamic HDR metadata (", kind, ") was dropped: ", why));
  };
  const char* why_not = WhyNoDynamicHdr(video, rendition, plan);
  // It needs no record, so it may begin after the first frame.
  rendition.keeps_hdr10_plus = why_not == nullptr;
  if (source.has_hdr10_plus && why_not != nullptr) warn("HDR10+", why_not);
  if (!source.has_dolby_vision) return;
  if (why_not == nullptr) why_not = WhyNoDolbyVision(source, rendition.encoder, plan.container);
  if (why_not != nullptr) return warn("Dolby Vision", why_not);
  const int compatibility = source.color.transfer == AVCOL_TRC_SMPTE2084 ? 1
                            : source.color.IsHdr()                       ? 4
                                                                         : 2;
  rendition.dolby_vision = {DolbyVisionLevel(rendition.encoder), compatibility};
}

}  // namespace transcoded::plan
