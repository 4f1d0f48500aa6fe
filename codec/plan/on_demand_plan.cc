#include "codec/plan/on_demand_plan.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/plan/ladder.h"
#include "codec/plan/level.h"

namespace transcoded::plan {
namespace {

using std::chrono::seconds;

constexpr Micros kUsualSegment = seconds(2);
constexpr Micros kUsualSpriteInterval = seconds(10);
// Every rung shares the cuts, and a viewer who seeks waits for a whole segment.
constexpr Micros kLongestKeyframeGap = std::chrono::milliseconds(10'500);
// What B-frames in a pyramid need.
constexpr int kLeastReferences = 4;

absl::Status CheckCanBeOnDemand(const Request& request) {
  const PackagingRequest& packaging = request.packaging;
  const auto any_rendition = [&](auto test) {
    return std::ranges::any_of(request.renditions, test);
  };
  const std::pair<bool, const char*> conflicts[] = {
      {request.live, "be live: play the channel's playlist instead"},
      {request.container.value_or(Container::kHls) != Container::kHls, "be anything but HLS"},
      {request.strict, "be strict, since it is sent before a loss is known"},
      {request.keep_metadata, "keep a file's metadata"},
      {request.only_if_smaller || !request.skip_codecs.empty(), "be skipped for its size or codec"},
      {!request.pieces.empty(), "be joined from pieces"},
      {request.fade != Micros(0), "fade"},
      {request.score, "be scored, which takes the whole video"},
      {request.crop_auto, "have its black bars found, which takes the whole video: give the crop"},
      {request.audio.loudness.has_value(), "have a loudness, which is measured over a whole track"},
      {request.audio.codec == AudioCodec::kCopy || request.audio.codec == AudioCodec::kOpus,
       "have any audio codec but AAC"},
      {request.max_size != 0 ||
           any_rendition([](const RenditionRequest& one) { return one.target_vmaf.has_value(); }),
       "have a target VMAF or a maximum size, which take several encodes"},
      {packaging.ts_segments, "have TS segments"},
      {packaging.iframe_playlists, "have I-frame playlists"},
      {packaging.poster || request.poster, "have a poster"},
      {any_rendition(NamesConstantQp), "have a constant QP, since its playlist states a bitrate"}};
  for (const auto& [conflict, what] : conflicts) {
    if (conflict)
      return Error(kInvalidSpec, absl::StrCat("what is played on demand cannot ", what));
  }
  return absl::OkStatus();
}

void ApplyDefaults(const SourceInfo& source, Request& request) {
  request.container = Container::kHls;
  if (request.renditions.empty()) request.renditions.emplace_back();
  const RenditionRequest& first = request.renditions.front();
  if (!request.ladder && request.renditions.size() == 1 && first.size == Size{} &&
      !request.CopiesVideo()) {
    request.ladder.emplace();
  }
  if (!request.packaging.segment_duration && !first.keyframe_interval)
    request.packaging.segment_duration = kUsualSegment;
  if (source.video && !request.sprite_interval) request.sprite_interval = kUsualSpriteInterval;
  if (request.audio.codec == AudioCodec::kAuto) request.audio.codec = AudioCodec::kAac;
}

// The playlist states the level and the peak bitrate before anything has been encoded.
absl::Status FixLimits(EncoderSettings& encoder) {
  if (encoder.codec != VideoCodec::kH264 && encoder.codec != VideoCodec::kHevc)
    return Error(kInvalidSpec, "what is played on demand is H.264 or HEVC");
  RateControl& rate = encoder.rate;
  if (rate.max_bitrate == 0) {
    rate.max_bitrate = UsualCap(rate.bitrate, 1.0 * encoder.size.width * encoder.size.height,
                                av_q2d(encoder.frame_rate));
  }
  // Each segment begins with a full buffer.
  rate.buffer_bits = rate.max_bitrate;
  if (encoder.level != 0) return absl::OkStatus();
  const std::vector<Level> levels = PossibleLevels(encoder);
  const auto level = std::ranges::find_if(levels, [&](const Level& one) {
    const int longest_side = std::max(encoder.size.width, encoder.size.height);
    return !one.high_tier && one.max_bitrate >= rate.max_bitrate &&
           one.max_references >= kLeastReferences &&
           (encoder.codec != VideoCodec::kH264 || longest_side <= 16 * one.longest_side);
  });
  if (level == levels.end())
    return Error(kInvalidSpec, "no level of the codec allows that size, frame rate and bitrate");
  encoder.level = level->tenths;
  return absl::OkStatus();
}

bool AsksForEncoding(const RenditionRequest& wanted) {
  return wanted.quality || wanted.bitrate || wanted.max_bitrate != 0 || wanted.keyframe_interval ||
         !wanted.profile.empty() || !wanted.level.empty() || !wanted.tune.empty() ||
         wanted.encoder != EncoderChoice::kAuto;
}

}  // namespace

absl::StatusOr<Plan> PlanOnDemand(const SourceInfo& source, Request request, const Limits& limits) {
  RETURN_IF_ERROR(CheckCanBeOnDemand(request));
  ApplyDefaults(source, request);
  ASSIGN_OR_RETURN(Plan plan, MakePlan(source, request, limits));
  if (plan.video && plan.video->constant_rate &&
      ToMicros(1, av_inv_q(plan.video->frame_rate)) > plan.package.value().segment_duration) {
    return Error(kInvalidSpec,
                 "at that frame rate a segment would have no frame: make them longer");
  }
  // Sheets are numbered as segments are.
  if (plan.sprites) plan.sprites->sheet_pattern = plan.package.value().prefix + "sheet-%05d.jpg";
  for (const StreamChoice stream : StreamsOf(plan)) {
    if (stream.kind != StreamChoice::Kind::kVideo) continue;
    std::optional<RenditionPlan>& rendition = plan.variants[stream.index].rendition;
    if (!rendition) continue;
    RETURN_IF_ERROR(FixLimits(rendition->encoder));
    if (request.renditions.front().keyframe_interval) continue;
    // A segment's first frame is a keyframe anyway, wherever it is cut.
    rendition->keyframe_interval.reset();
    rendition->encoder.gop_frames =
        static_cast<int>(
            ToSeconds(plan.package.value().segment_duration + 2 * kLongestKeyframeGap) *
            av_q2d(rendition->encoder.frame_rate)) +
        1;
  }
  return plan;
}

std::string WhyNotRemux(const SourceInfo& source, const Request& request, const Plan& plan) {
  if (!source.video || !plan.video) return "there is no video";
  const VideoInfo& video = *source.video;
  const TrackStructure& structure = source.tracks[video.track].structure;
  const std::optional<RenditionPlan>& top = plan.variants.front().rendition;
  const bool rung_has_bitrate =
      request.ladder && std::ranges::any_of(*request.ladder, &Rung::bitrate);
  const std::pair<bool, const char*> obstacles[] = {
      {std::ranges::any_of(request.renditions, AsksForEncoding) || rung_has_bitrate,
       "settings for the encoder were given"},
      {top && (top->encoder.size != video.shape.size || top->encoder.codec != VideoCodec::kH264),
       "another size or codec was asked for"},
      {plan.video->effects.Any() || request.crop || request.rotate != 0 ||
           request.frame_rate != 0 || request.start > Micros(0) || request.duration,
       "the pictures are changed or cut"},
      {video.codec != "h264" || video.bit_depth != 8 || video.chroma != 420 || video.interlaced ||
           video.color.IsHdr() || video.color.full_range || !plan.video->software_reason.empty(),
       "it is not the plain H.264 that every browser plays"},
      {!video.orientation.IsUpright() || video.aperture ||
           av_cmp_q(video.shape.pixel_aspect, {1, 1}) != 0,
       "it has to be turned, cropped or stretched"},
      {structure.several_edits || structure.several_descriptions ||
           !(absl::StartsWith(source.container, "mov") ||
             absl::StartsWith(source.container, "matroska")),
       "it is not one indexed stream in MP4, MOV or Matroska"}};
  for (const auto& [obstacle, why] : obstacles) {
    if (obstacle) return why;
  }
  return "";
}

bool MayCopyAudio(const SourceInfo& source, const Request& request, const TrackPlan& track) {
  if (!track.input.empty() || !track.joined.empty()) return false;
  const TrackInfo& own = source.tracks[track.track];
  return own.codec == "aac" && own.has_header && !own.structure.several_edits &&
         !own.structure.several_descriptions && absl::StartsWith(source.container, "mov") &&
         request.audio.codec == AudioCodec::kAuto && !request.audio.HasSettings() &&
         request.start == Micros(0) && !request.duration;
}

std::vector<Micros> CutsAtKeyframes(const std::vector<Micros>& keyframes, Micros interval,
                                    Micros end) {
  std::vector<Micros> cuts{Micros(0)};
  Micros last{0};
  for (const Micros keyframe : keyframes) {
    if (keyframe >= end) break;
    if (keyframe - std::exchange(last, keyframe) > kLongestKeyframeGap) return {};
    // A little short will do, or keyframes every 2 s at 29.97 would give segments of 4 s.
    if (keyframe - cuts.back() >= interval * 9 / 10) cuts.push_back(keyframe);
  }
  return end - last > kLongestKeyframeGap ? std::vector<Micros>() : cuts;
}

Micros LongestBlank(AVRational frame_rate) {
  constexpr Micros kLongest = std::chrono::milliseconds(200);
  return std::min(ToMicros(1, av_inv_q(frame_rate)), kLongest) + kRoundingSlack;
}

// The parameter sets are in the segments, since encoders differ in them.
std::string PromisedCodec(const EncoderSettings& settings) {
  if (settings.codec == VideoCodec::kHevc) {
    return absl::StrFormat("hev1.%s.L%d.90", settings.bit_depth > 8 ? "2.4" : "1.6",
                           3 * settings.level);
  }
  const char* profile = settings.profile == Profile::kBaseline ? "42c0"
                        : settings.profile == Profile::kMain   ? "4d40"
                                                               : "6400";
  return absl::StrFormat("avc3.%s%02x", profile, settings.level);
}

int64_t PromisedPeak(const RateControl& rate, Micros segment) {
  return rate.max_bitrate + av_rescale(rate.buffer_bits, 1'000'000, segment.count());
}

std::vector<StreamChoice> StreamsOf(const Plan& plan) {
  using Kind = StreamChoice::Kind;
  std::vector<StreamChoice> streams;
  const size_t rungs = plan.video ? plan.variants.size() - (plan.sprites ? 1 : 0) : 0;
  streams.reserve(rungs + plan.tracks.size() + 1);
  for (size_t rung = 0; rung < rungs; ++rung) streams.push_back({Kind::kVideo, rung});
  for (size_t track = 0; track < plan.tracks.size(); ++track) {
    streams.push_back(
        {plan.tracks[track].kind == TrackKind::kAudio ? Kind::kAudio : Kind::kSubtitles, track});
  }
  if (plan.sprites) streams.push_back({Kind::kSprites, rungs});
  return streams;
}

Plan PlanOfStream(Plan plan, StreamChoice stream) {
  plan.sprites.reset();
  if (stream.kind == StreamChoice::Kind::kVideo) {
    plan.variants = {plan.variants[stream.index]};
    plan.video.value().decoded = plan.variants.front().rendition.has_value();
    plan.tracks.clear();
  } else {
    plan.video.reset();
    plan.variants = {VariantPlan{}};
    plan.tracks = {plan.tracks[stream.index]};
  }
  return plan;
}

Request SpriteRequest(const Request& request, const Plan& plan, TimeRange range) {
  return {.container = Container::kVtt,
          .start = request.start + range.start,
          .duration = range.end - range.start,
          .crop = request.crop,
          .deinterlace = request.deinterlace,
          .program = request.program,
          .rotate = request.rotate,
          .sprite_interval = plan.sprites.value().interval};
}

}  // namespace transcoded::plan
