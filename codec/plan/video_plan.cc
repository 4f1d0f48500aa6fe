#include "codec/plan/video_plan.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/plan/container.h"
#include "codec/plan/cuda_plan.h"
#include "codec/plan/level.h"

namespace transcoded::plan {
namespace {

constexpr int64_t kLeastBitrate = 8'000;
constexpr int64_t kGreatestBitrate = 800'000'000;
constexpr Micros kLiveKeyframeInterval = std::chrono::seconds(2);
// Small beside the several segments by which a player of HLS or DASH is behind anyway.
constexpr double kSpareDelaySeconds = 0.5;
constexpr int kSparseRatio = 4;
constexpr int kLeastSvtAv1Side = 64;
constexpr int kLeastX265Side = 16;

struct CodecDefaults {
  int software_quality;
  int nvenc_quality;
  int worst_quality;
  const char* software_encoder;
};

CodecDefaults DefaultsOf(VideoCodec codec) {
  if (codec == VideoCodec::kH264) return {23, 25, 51, "libx264"};
  if (codec == VideoCodec::kHevc) return {23, 26, 51, "libx265"};
  if (codec == VideoCodec::kVp9) return {32, 0, 63, "libvpx-vp9"};
  return {32, 33, 63, "libsvtav1"};
}

// 29.97 is how people write 30000/1001.
AVRational ExactRate(double rate) {
  const int whole = static_cast<int>(std::lround(rate * 1.001));
  const bool ntsc = whole % 6 == 0 && whole > 0 && std::abs(whole / 1.001 - rate) < 0.005;
  return ntsc ? AVRational{whole * 1000, 1001} : av_d2q(rate, 100'000);
}

// A multiple of `coarse` in which half a frame, or a repaired time, can be told apart.
AVRational FineTimeBase(AVRational coarse) {
  int ticks_per_second = coarse.den;
  while (ticks_per_second < 10'000) ticks_per_second *= 2;
  // MP4 counts a frame's duration in 32 bits.
  return {1, ticks_per_second > 1'000'000 ? 90'000 : ticks_per_second};
}

std::string WhyNotNvdec(const VideoInfo& source) {
  // The driver reports these as ordinary H.264, and then decodes them wrongly.
  if (source.codec == "h264" &&
      (source.profile == "Extended" || absl::StrContains(source.profile, "4:4:4"))) {
    return absl::StrCat("NVDEC does not decode H.264's ", source.profile, " profile");
  }
  if (source.codec == "hevc" && source.profile == "SCC") {
    return "NVDEC does not decode HEVC's screen content profiles";
  }
  // An interlaced frame is two pictures in one packet.
  if (source.codec == "mjpeg" && (source.profile != "Baseline" || source.interlaced)) {
    return "NVDEC decodes only baseline JPEG, a frame to a picture";
  }
  return "";
}

absl::StatusOr<RateControl> PlanRate(const RenditionRequest& wanted, VideoCodec codec, bool live) {
  const CodecDefaults defaults = DefaultsOf(codec);
  if (wanted.quality && (*wanted.quality < 1 || *wanted.quality > defaults.worst_quality)) {
    return Error(kInvalidSpec, absl::StrFormat("the quality for %s must be from 1 to %d",
                                               NameOf(codec), defaults.worst_quality));
  }
  const auto sensible = [](int64_t bits) {
    return bits >= kLeastBitrate && bits <= kGreatestBitrate;
  };
  if ((wanted.bitrate && !sensible(*wanted.bitrate)) ||
      (wanted.max_bitrate != 0 && !sensible(wanted.max_bitrate))) {
    return Error(kInvalidSpec, "a video bitrate must be from 8k to 800M bits a second");
  }
  RateControl rate{.max_bitrate = wanted.max_bitrate};
  if (!wanted.bitrate) {
    rate.software_quality = wanted.quality.value_or(defaults.software_quality);
    rate.nvenc_quality = wanted.quality.value_or(defaults.nvenc_quality);
  } else if (rate.max_bitrate != 0 && rate.max_bitrate < *wanted.bitrate) {
    return Error(kInvalidSpec, "the maximum bitrate is below the bitrate");
  } else {
    rate.bitrate = *wanted.bitrate;
    rate.mode = rate.max_bitrate == rate.bitrate ? RateControl::Mode::kConstant
                                                 : RateControl::Mode::kVariable;
  }
  const int buffer_seconds = live || rate.mode == RateControl::Mode::kConstant ? 1 : 2;
  rate.buffer_bits = rate.max_bitrate * buffer_seconds;
  return rate;
}

// Sets the colour, the bit depth and the profile, which constrain each other.
absl::Status PlanSignal(const VideoInfo& source, const RenditionRequest& wanted,
                        EncoderSettings& encoder) {
  const std::string profile = absl::AsciiStrToLower(wanted.profile);
  const bool h264 = encoder.codec == VideoCodec::kH264;
  const bool hevc = encoder.codec == VideoCodec::kHevc;
  if (!profile.empty() && profile != "main" && !(hevc && profile == "main10") &&
      !(h264 && (profile == "baseline" || profile == "high"))) {
    return Error(kInvalidSpec, absl::StrFormat("%s has no profile \"%s\": choose %s",
                                               NameOf(encoder.codec), wanted.profile,
                                               h264   ? "baseline, main or high"
                                               : hevc ? "main or main10"
                                                      : "main"));
  }
  const bool eight_bit_only = h264 || (hevc && profile == "main");
  if (wanted.hdr == HdrMode::kKeep && eight_bit_only) {
    return Error(kInvalidSpec, "keeping HDR needs 10 bits: use HEVC's main10 profile, or AV1");
  }
  const bool tone_map = source.color.IsHdr() && (eight_bit_only || wanted.hdr == HdrMode::kToneMap);
  const bool deep_source = source.bit_depth > 8 || source.color.IsHdr();
  encoder.bit_depth = profile == "main10" || (deep_source && !eight_bit_only && !tone_map) ? 10 : 8;
  // Keeping the source's matrix loses nothing. Many players ignore the full-range flag.
  encoder.color = tone_map ? kBt709 : source.color;
  encoder.color.full_range = false;

  if (h264) {
    encoder.profile = profile == "baseline" ? Profile::kBaseline
                      : profile == "main"   ? Profile::kMain
                                            : Profile::kHigh;
  } else {
    encoder.profile = hevc && encoder.bit_depth > 8 ? Profile::kMain10 : Profile::kMain;
  }
  return absl::OkStatus();
}

absl::Status PlanKeyframes(const RenditionRequest& wanted, bool live, RenditionPlan& rendition) {
  rendition.keyframe_interval = wanted.keyframe_interval;
  if (live && !wanted.keyframe_interval) rendition.keyframe_interval = kLiveKeyframeInterval;
  if (!rendition.keyframe_interval) return absl::OkStatus();
  const double interval = ToSeconds(*rendition.keyframe_interval);
  if (interval <= 0 || interval > 600) {
    return Error(kInvalidSpec, "the keyframe interval must be above zero, and at most 600 s");
  }
  EncoderSettings& encoder = rendition.encoder;
  encoder.fixed_gop = true;
  encoder.gop_frames =
      std::max(1, static_cast<int>(std::lround(interval * av_q2d(encoder.frame_rate))));
  return absl::OkStatus();
}

// After the rate and the profile, which the tuning must agree with.
absl::Status PlanTuning(const RenditionRequest& wanted, EncoderSettings& encoder) {
  ASSIGN_OR_RETURN(encoder.tuning, ParseTuning(wanted.tune, encoder.codec));
  const Tuning& tuning = encoder.tuning;
  const std::vector<std::string> lacking =
      TuningBeyondSoftware(tuning, encoder.codec, !wanted.level.empty());
  const std::pair<bool, std::string> conflicts[] = {
      {wanted.encoder == EncoderChoice::kSoftware && !lacking.empty(),
       absl::StrCat("the software encoder of ", NameOf(encoder.codec),
                    " cannot be given this tuning: ", absl::StrJoin(lacking, ", "))},
      {tuning.qp && (wanted.quality || wanted.bitrate || wanted.max_bitrate != 0),
       "a constant QP cannot have a quality or a bitrate"},
      {tuning.fine_quality && (wanted.quality || wanted.bitrate || wanted.target_vmaf || tuning.qp),
       "a fine quality takes the place of a quality, a bitrate, a target VMAF or a constant QP"},
      {tuning.qp && !wanted.level.empty(), "a constant QP cannot keep to a level"},
      {encoder.profile == Profile::kBaseline &&
           (tuning.b_frames > 0 || tuning.b_references == true),
       "the baseline profile has no B-frames"}};
  for (const auto& [conflict, why] : conflicts) {
    if (conflict) return Error(kInvalidSpec, why);
  }
  if (tuning.qp) encoder.rate = {.mode = RateControl::Mode::kConstantQp};
  if (tuning.fine_quality) {
    encoder.rate.software_quality = encoder.rate.nvenc_quality =
        static_cast<int>(std::lround(*tuning.fine_quality));
  }
  return absl::OkStatus();
}

absl::Status CheckVp9(const RenditionRequest& wanted) {
  if (wanted.encoder == EncoderChoice::kNvenc)
    return Error(kInvalidSpec, "NVENC does not encode VP9");
  if (wanted.profile.empty() && wanted.level.empty() &&
      wanted.tune.size() == (NamesFineQuality(wanted) ? 1U : 0U))
    return absl::OkStatus();
  return Error(kInvalidSpec, "VP9 cannot be given a profile, a level or tuning");
}

absl::Status CheckSize(Size size, VideoCodec codec, const Limits& limits) {
  if (std::max(size.width, size.height) > limits.max_picture_side) {
    return Error(kInvalidSpec,
                 absl::StrFormat("the output, %dx%d, is larger than max-picture-side allows (%d)",
                                 size.width, size.height, limits.max_picture_side));
  }
  if (codec == VideoCodec::kHevc && std::min(size.width, size.height) < kLeastX265Side) {
    return Error(kInvalidSpec,
                 absl::StrFormat("the output, %dx%d, is too small for HEVC, which needs %d a side",
                                 size.width, size.height, kLeastX265Side));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<VideoPlan> PlanVideo(const VideoInfo& source, const Request& request) {
  VideoPlan video{.source = source,
                  .software_reason = WhyNotNvdec(source),
                  .deinterlace = request.deinterlace,
                  .crop = request.crop,
                  .frame_rate = source.frame_rate,
                  .time_base = FineTimeBase(source.time_base)};
  video.source.color =
      AssumeMissingTags(source.color, source.shape.size.width, source.shape.size.height);
  if (request.rotate % 90 != 0 || std::abs(request.rotate / 90) > 3) {
    return Error(kInvalidSpec, "the picture can be turned by 90, 180 or 270 degrees");
  }
  for (int turns = (request.rotate / 90 + 4) % 4; turns > 0; --turns) {
    video.source.orientation = video.source.orientation.TurnedClockwise();
  }
  if (!source.has_timestamps) video.time_base = FineTimeBase(av_inv_q(source.frame_rate));
  video.decoded_time_base = video.time_base;
  if (request.deinterlace == DeinterlaceMode::kField && source.interlaced) {
    video.frame_rate = av_mul_q(source.frame_rate, {2, 1});
  }
  if (request.frame_rate != 0) {
    if (!(request.frame_rate >= 0.0001 && request.frame_rate <= 1000)) {
      return Error(kInvalidSpec, "the frame rate must be from 0.0001 to 1000");
    }
    video.frame_rate = video.constant_rate.emplace(ExactRate(request.frame_rate));
    video.time_base = FineTimeBase(av_inv_q(video.frame_rate));
    video.can_skip_frames = kSparseRatio * request.frame_rate <= av_q2d(source.frame_rate);
  }
  return video;
}

absl::StatusOr<RenditionPlan> PlanRendition(const VideoPlan& video, bool live,
                                            const RenditionRequest& wanted, Container container,
                                            const Limits& limits) {
  const ContainerRules& rules = RulesOf(container);
  const VideoInfo& source = video.source;
  const VideoCodec codec =
      wanted.codec.value_or(container == Container::kWebm ? VideoCodec::kAv1 : VideoCodec::kH264);
  if (!rules.HoldsVideo(NameOf(codec))) {
    return Error(kInvalidSpec, absl::StrCat(rules.label, " cannot hold ", NameOf(codec), " video"));
  }
  if (source.needs_dolby_vision) {
    return Error(kBadInput, "the video is Dolby Vision profile 5, whose colours cannot be read");
  }
  if (codec == VideoCodec::kVp9) RETURN_IF_ERROR(CheckVp9(wanted));
  if (wanted.size.width < 0 || wanted.size.height < 0) {
    return Error(kInvalidSpec, "a width or height cannot be negative");
  }
  RenditionPlan rendition;
  ASSIGN_OR_RETURN(
      rendition.geometry,
      Geometry::Create(
          source.shape, source.orientation, video.crop, wanted.size, wanted.fit, source.aperture,
          IsStills(container) || IsAnimation(container) || container == Container::kNpy));
  const Shape& shape = rendition.geometry.output();
  RETURN_IF_ERROR(CheckSize(shape.size, codec, limits));

  EncoderSettings& encoder = rendition.encoder;
  encoder = {.codec = codec,
             .size = shape.size,
             .pixel_aspect = shape.pixel_aspect,
             .frame_rate = video.frame_rate,
             .time_base = video.time_base,
             .preset = wanted.preset,
             .low_latency = live,
             .global_header = rules.global_header};
  RETURN_IF_ERROR(PlanSignal(source, wanted, encoder));
  ASSIGN_OR_RETURN(encoder.rate, PlanRate(wanted, codec, live));
  RETURN_IF_ERROR(PlanKeyframes(wanted, live, rendition));
  RETURN_IF_ERROR(PlanTuning(wanted, encoder));
  if (!wanted.level.empty()) RETURN_IF_ERROR(ApplyLevel(wanted.level, encoder));
  if (live && IsPackage(container)) {
    encoder.spare_delay_frames = static_cast<int>(kSpareDelaySeconds * av_q2d(video.frame_rate));
  }
  rendition.choice = wanted.encoder;
  if (wanted.target_vmaf) rendition.target = {*wanted.target_vmaf};
  rendition.scored = rendition.target.has_value();
  if (wanted.encoder == EncoderChoice::kCuda) {
    const std::string why_not = WhyNotCudaEncoder(encoder, wanted.encoder);
    if (!why_not.empty()) return Error(kInvalidSpec, why_not);
  }
  if (encoder.color.IsHdr()) rendition.hdr = source.hdr;

  const bool below_svt =
      codec == VideoCodec::kAv1 && std::min(shape.size.width, shape.size.height) < kLeastSvtAv1Side;
  rendition.software_encoder = below_svt ? "libaom-av1" : DefaultsOf(codec).software_encoder;
  return rendition;
}

absl::Status CheckCopy(const VideoPlan& video, const TrackStructure& structure,
                       const Request& request, const RenditionRequest& wanted,
                       Container container) {
  const VideoInfo& source = video.source;
  const std::pair<bool, const char*> conflicts[] = {
      {wanted.size != Size{}, "a size"},
      {wanted.quality || wanted.bitrate || wanted.max_bitrate != 0, "a quality or bitrate"},
      {wanted.hdr == HdrMode::kToneMap, "tone mapping"},
      {wanted.keyframe_interval.has_value(), "a keyframe interval"},
      {!wanted.profile.empty() || !wanted.level.empty(), "a profile or level"},
      {wanted.encoder != EncoderChoice::kAuto || !wanted.tune.empty(), "an encoder or its tuning"},
      {video.crop.has_value(), "a crop"},
      {request.rotate != 0, "a rotation"},
      {!request.overlays.empty() || request.subtitles.Burns() || request.fade != Micros(0),
       "an overlay, burnt subtitles or a fade"},
      {video.constant_rate.has_value(), "a frame rate"},
      {video.deinterlace == DeinterlaceMode::kField, "deinterlacing"},
      {request.start != Micros(0) || request.duration,
       "a frame-exact start or duration (--clip cuts at keyframes)"}};
  for (const auto& [conflict, what] : conflicts) {
    if (conflict) {
      return Error(kInvalidSpec, absl::StrCat("copied video is not encoded, so it cannot be given ",
                                              what, ": choose a codec"));
    }
  }
  const ContainerRules& rules = RulesOf(container);
  if (!rules.HoldsVideo(source.codec)) {
    return Error(kInvalidSpec, absl::StrCat(rules.label, " cannot hold ", source.codec, " video"));
  }
  if (!source.has_timestamps) {
    return Error(kInvalidSpec,
                 "the input does not say when its pictures are shown, so they cannot be copied: "
                 "choose a codec");
  }
  if (structure.several_edits) {
    return Error(kInvalidSpec,
                 "the video is several pieces of an edit list, and a copy would bring back what "
                 "was cut out: choose a codec");
  }
  if (structure.several_codecs) {
    return Error(kInvalidSpec, "the video changes its codec, so it cannot be copied");
  }
  if (source.aperture && !source.aperture_can_be_copied) {
    return Error(kInvalidSpec,
                 "the container crops the video, and copying that needs a build with FFmpeg 7.1 or "
                 "later: choose a codec");
  }
  if (!source.orientation.IsUpright() && !source.turned_by_bitstream &&
      container != Container::kMp4 && container != Container::kMov) {
    return Error(kInvalidSpec, absl::StrCat("a copy in ", rules.label,
                                            " would lose the video's rotation: choose a codec"));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::plan
