#include "codec/plan/stills_plan.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/name_pattern.h"
#include "base/status_macros.h"
#include "codec/plan/video_plan.h"

namespace transcoded::plan {
namespace {

// On the scale of FFmpeg's -q:v.
constexpr int kJpegQuality = 3;
constexpr int kWorstJpegQuality = 31;

absl::Status CheckSettings(const Request& request, const RenditionRequest& wanted, bool jpeg,
                           bool numbered) {
  const AudioRequest& audio = request.audio;
  const std::pair<bool, const char*> conflicts[] = {
      {request.live, "be live"},
      {request.renditions.size() > 1 || request.ladder, "have several renditions"},
      {wanted.codec.has_value(), "have a video codec"},
      {wanted.bitrate || wanted.max_bitrate != 0, "have a bitrate"},
      {wanted.quality && !jpeg, "have a quality in PNG, which is lossless"},
      {wanted.quality && (*wanted.quality < 1 || *wanted.quality > kWorstJpegQuality),
       "have a quality outside 1 to 31"},
      {wanted.hdr == HdrMode::kKeep, "keep HDR"},
      {wanted.keyframe_interval || !wanted.profile.empty() || !wanted.level.empty(),
       "have a keyframe interval, profile or level"},
      {wanted.encoder == EncoderChoice::kNvenc || wanted.encoder == EncoderChoice::kCuda,
       "be encoded by a GPU"},
      {!wanted.tune.empty(), "have an encoder's tuning"},
      {(audio.codec != AudioCodec::kAuto && audio.codec != AudioCodec::kNone) ||
           audio.bitrate != 0 || audio.channels != 0 || !audio.tracks.empty(),
       "have sound"},
      {!numbered && request.frame_rate != 0,
       "have a frame rate unless their name has a number pattern, such as %05d"}};
  for (const auto& [conflict, what] : conflicts) {
    if (conflict) return Error(kInvalidSpec, absl::StrCat("stills cannot ", what));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PlanStills(const SourceInfo& source, const Request& request,
                        const std::string& file_name, const Limits& limits, Plan& plan) {
  const RenditionRequest wanted =
      request.renditions.empty() ? RenditionRequest{} : request.renditions.front();
  const bool jpeg = plan.container == Container::kJpeg;
  plan.numbered_stills = NamePattern::Parse(file_name).has_value();
  RETURN_IF_ERROR(CheckSettings(request, wanted, jpeg, plan.numbered_stills));
  if (!source.video) return Error(kBadInput, "the input has no video to take stills from");

  Request timing = request;
  if (!plan.numbered_stills) {
    // A poster is the first of one still a second.
    timing.frame_rate = 1;
    plan.end = plan.expected_duration = std::chrono::milliseconds(1);
  }
  ASSIGN_OR_RETURN(VideoPlan video, PlanVideo(*source.video, timing));
  video.decoded = true;

  // The geometry and the tone mapping are those of H.264, but viewers take pixels to be square.
  RenditionRequest picture{.size = wanted.size, .fit = wanted.fit, .encoder = wanted.encoder};
  const Shape& shape = video.source.shape;
  if (picture.size == Size{} && av_cmp_q(shape.pixel_aspect, {1, 1}) != 0) {
    picture.size.height = video.crop ? video.crop->height : video.source.ShownSize().height;
  }
  ASSIGN_OR_RETURN(RenditionPlan rendition,
                   PlanRendition(video, /*live=*/false, picture, plan.container, limits));
  EncoderSettings& encoder = rendition.encoder;
  encoder.codec = jpeg ? VideoCodec::kJpeg : VideoCodec::kPng;
  encoder.color.matrix = AVCOL_SPC_SMPTE170M;
  encoder.color.full_range = jpeg;
  encoder.rate = {.software_quality = wanted.quality.value_or(kJpegQuality)};
  rendition.software_encoder = NameOf(encoder.codec);
  plan.variants.push_back({file_name, std::move(rendition)});
  plan.video = std::move(video);
  return absl::OkStatus();
}

}  // namespace transcoded::plan
