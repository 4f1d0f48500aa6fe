#include "codec/plan/image_plan.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/name_pattern.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "codec/plan/frames_plan.h"
#include "codec/plan/video_plan.h"

namespace transcoded::plan {
namespace {

// On the scale of FFmpeg's -q:v for JPEG.
constexpr int kJpegQuality = 3;
constexpr int kWebpQuality = 8;
constexpr int kWorstQuality = 31;
// Browsers slow down a GIF that is any faster.
constexpr int kFastestGif = 50;
constexpr int kThumbnailWidth = 160;
constexpr int kMostThumbnailsASide = 10;
// Phones refuse larger images.
constexpr int kLongestSheetSide = 4096;

VideoCodec CodecOf(Container container) {
  switch (container) {
    case Container::kJpeg:
      return VideoCodec::kJpeg;
    case Container::kPng:
      return VideoCodec::kPng;
    case Container::kGif:
      return VideoCodec::kGif;
    case Container::kWebp:
      return VideoCodec::kWebp;
    case Container::kNpy:
      return VideoCodec::kRgb;
    default:
      return VideoCodec::kThumbnail;
  }
}

absl::Status CheckSettings(const Request& request, const RenditionRequest& wanted,
                           const std::string& file_name, const Plan& plan) {
  const AudioRequest& audio = request.audio;
  const std::optional<Micros>& interval = request.sprite_interval;
  const std::pair<bool, const char*> conflicts[] = {
      {request.live, "be live"},
      {request.renditions.size() > 1 || request.ladder, "have several renditions"},
      {wanted.codec.has_value(), "have a video codec"},
      {wanted.bitrate || wanted.max_bitrate != 0, "have a bitrate"},
      {wanted.quality && plan.container == Container::kPng,
       "have a quality in PNG, which is lossless"},
      {wanted.quality && plan.IsArray(), "have a quality, as it is not compressed"},
      {wanted.quality && plan.container == Container::kGif,
       "have a quality in GIF: choose a size and a frame rate"},
      {wanted.quality && (*wanted.quality < 1 || *wanted.quality > kWorstQuality),
       "have a quality outside 1 to 31"},
      {wanted.hdr == HdrMode::kKeep, "keep HDR"},
      {wanted.keyframe_interval || !wanted.profile.empty() || !wanted.level.empty(),
       "have a keyframe interval, profile or level"},
      {wanted.encoder == EncoderChoice::kNvenc, "be encoded by NVENC"},
      {wanted.encoder == EncoderChoice::kCuda && plan.container != Container::kJpeg,
       "be encoded on the CUDA cores, which make only H.264 and JPEG stills"},
      {!wanted.tune.empty(), "have an encoder's tuning"},
      {(audio.codec != AudioCodec::kAuto && audio.codec != AudioCodec::kNone) ||
           audio.HasSettings() || audio.ChoosesTracks() || !audio.input.empty(),
       "have sound"},
      {!request.subtitles.languages.empty() || !request.subtitles.files.empty(),
       "have subtitle tracks: --burn-subtitles draws them"},
      {plan.IsSingleStill() && request.frame_rate != 0,
       "have a frame rate unless their name has a number pattern, such as %05d"},
      {plan.IsSingleStill() && request.frame_count != 0,
       "have a number of frames unless their name has a number pattern, such as %05d"},
      {request.frame_count != 0 && request.frame_rate != 0,
       "have both a number of frames and a frame rate"},
      {plan.IsArray() && NamePattern::Parse(file_name), "be numbered, as it holds all its frames"},
      {plan.numbered_stills && request.poster, "have a poster's time if they are numbered"},
      {plan.container == Container::kGif && request.frame_rate > kFastestGif,
       "have over 50 frames a second in GIF"},
      {interval && request.frame_rate != 0, "have a frame rate beside their interval"},
      {interval &&
           (*interval < std::chrono::milliseconds(100) || *interval > std::chrono::hours(1)),
       "be under 0.1 s or over an hour apart"}};
  const char* what_they_are = interval                      ? "sprites"
                              : IsAnimation(plan.container) ? "an animation"
                              : plan.IsArray()              ? "a NumPy array"
                                                            : "stills";
  for (const auto& [conflict, what] : conflicts) {
    if (conflict) return Error(kInvalidSpec, absl::StrCat(what_they_are, " cannot ", what));
  }
  return absl::OkStatus();
}

// Zero keeps every frame.
double FrameRateOf(const VideoInfo& source, const Request& request, const Plan& plan) {
  // A poster is the first of one still a second.
  if (plan.IsSingleStill()) return 1;
  if (request.sprite_interval) return 1 / ToSeconds(*request.sprite_interval);
  if (request.frame_rate != 0 || plan.container != Container::kGif) return request.frame_rate;
  double rate = av_q2d(source.frame_rate);
  while (rate > kFastestGif) rate /= 2;
  return rate;
}

absl::Status PlanSingleStill(const Request& request, Plan& plan) {
  if (const std::optional<Micros> time = request.poster.value_or(PosterChoice{}).time) {
    const Micros end = plan.expected_duration.value_or(plan.end.value_or(Micros::max()));
    if (*time < Micros(0) || *time >= end) {
      return Error(
          kInvalidSpec,
          absl::StrFormat("the poster's time, %.3f s, is not within the output", ToSeconds(*time)));
    }
  }
  if (request.poster) plan.chosen_still = request;
  plan.end = plan.expected_duration = std::chrono::milliseconds(1);
  return absl::OkStatus();
}

absl::Status PlanListedFrames(const SourceInfo& source, const Request& request, const Plan& plan,
                              VideoPlan& video) {
  // Fine enough to keep the source's own times.
  video.time_base = kMicrosTimeBase;
  if (request.frame_count != 0) RETURN_IF_ERROR(SpreadFrames(source, request, plan, video));
  // Decoding is nearly all the work here, so it pays to skip even a few pictures.
  video.can_skip_frames =
      video.constant_rate && 2 * av_q2d(video.frame_rate) <= av_q2d(video.source.frame_rate);
  return absl::OkStatus();
}

// Pictures keep their own matrix and range until they become RGB, so they are rounded only once.
void PlanRgb(const VideoInfo& source, const Request& request, EncoderSettings& encoder) {
  encoder.color = source.color.IsHdr() ? kBt709 : source.color;
  // Graphics are drawn only on 4:2:0.
  encoder.full_chroma =
      request.overlays.empty() && !request.subtitles.Burns() && request.fade == Micros(0);
}

SpritePlan LayOutSheets(Micros interval, const std::string& index_name, Size thumbnail) {
  const auto fitting = [](int side) {
    return std::clamp(kLongestSheetSide / side, 1, kMostThumbnailsASide);
  };
  return {interval, SheetPattern(index_name), fitting(thumbnail.width), fitting(thumbnail.height)};
}

}  // namespace

absl::Status PlanImages(const SourceInfo& source, const Request& request,
                        const std::string& file_name, const Limits& limits, Plan& plan) {
  const RenditionRequest wanted =
      request.renditions.empty() ? RenditionRequest{} : request.renditions.front();
  plan.numbered_stills = IsStills(plan.container) && NamePattern::Parse(file_name);
  RETURN_IF_ERROR(CheckSettings(request, wanted, file_name, plan));
  if (!source.video) return Error(kBadInput, "the input has no video to take stills from");
  if (plan.IsSingleStill()) RETURN_IF_ERROR(PlanSingleStill(request, plan));

  Request timing = request;
  timing.frame_rate = FrameRateOf(*source.video, request, plan);
  ASSIGN_OR_RETURN(VideoPlan video, PlanVideo(*source.video, timing));
  video.decoded = true;
  const bool lists_times = plan.IsArray() || request.frame_count != 0;
  if (lists_times) RETURN_IF_ERROR(PlanListedFrames(source, request, plan, video));

  // The geometry and the tone mapping are those of H.264, but viewers take pixels to be square.
  RenditionRequest picture{.size = wanted.size, .fit = wanted.fit};
  if (picture.size == Size{} && request.sprite_interval) picture.size.width = kThumbnailWidth;
  if (picture.size == Size{} && av_cmp_q(video.source.shape.pixel_aspect, {1, 1}) != 0) {
    picture.size.height = video.crop ? video.crop->height : video.source.ShownSize().height;
  }
  ASSIGN_OR_RETURN(RenditionPlan rendition,
                   PlanRendition(video, /*live=*/false, picture, plan.container, limits));
  rendition.choice = wanted.encoder;
  rendition.tells_source_times = lists_times;
  EncoderSettings& encoder = rendition.encoder;
  encoder.codec = CodecOf(plan.container);
  const bool becomes_jpeg = plan.container == Container::kJpeg || request.sprite_interval;
  const bool webp = plan.container == Container::kWebp;
  encoder.color.matrix = AVCOL_SPC_SMPTE170M;
  encoder.color.full_range = becomes_jpeg;
  if (plan.IsArray()) PlanRgb(video.source, request, encoder);
  encoder.rate = {.software_quality = wanted.quality.value_or(webp ? kWebpQuality : kJpegQuality)};
  rendition.software_encoder = becomes_jpeg ? "mjpeg" : webp ? "libwebp" : NameOf(encoder.codec);
  if (request.sprite_interval)
    plan.sprites = LayOutSheets(*request.sprite_interval, file_name, encoder.size);
  plan.variants.push_back({file_name, std::move(rendition)});
  plan.video = std::move(video);
  return absl::OkStatus();
}

absl::Status AddSpritesToPackage(const SourceInfo& source, const Request& request,
                                 const std::string& playlist, const Limits& limits, Plan& plan) {
  Plan alone{.container = Container::kVtt};
  RETURN_IF_ERROR(PlanImages(
      source,
      {.crop = request.crop, .rotate = request.rotate, .sprite_interval = request.sprite_interval},
      SpriteIndexOf(playlist), limits, alone));
  // They are picked from the package's own frames.
  RenditionPlan& thumbnails = plan.variants.emplace_back(alone.variants.front()).rendition.value();
  thumbnails.encoder.time_base = plan.video.value().time_base;
  thumbnails.sample_interval = request.sprite_interval;
  plan.sprites = alone.sprites;
  plan.video.value().decoded = true;
  return absl::OkStatus();
}

}  // namespace transcoded::plan
