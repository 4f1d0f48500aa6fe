#include "codec/plan/request.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "transcode/v1/spec.pb.h"

namespace transcoded::plan {
namespace {

namespace v1 = transcode::v1;

// Sets `target` to the meaning of an enum's number. `meanings` are for the numbers from 1; zero
// leaves the default. A newer client may send a number that has none yet.
template <class Target, class Meaning>
absl::Status Choose(int number, const char* field, std::initializer_list<Meaning> meanings,
                    Target& target) {
  if (number < 0 || number > std::ssize(meanings)) {
    return Error(kInvalidSpec, absl::StrCat("this server knows no ", field, " numbered ", number));
  }
  if (number > 0) target = std::data(meanings)[number - 1];
  return absl::OkStatus();
}

Micros MicrosOf(const google::protobuf::Duration& duration) {
  // Beyond anything that planning accepts, and short of overflow.
  constexpr int64_t kMostSeconds = 1'000'000'000;
  return std::chrono::seconds(
             std::clamp<int64_t>(duration.seconds(), -kMostSeconds, kMostSeconds)) +
         std::chrono::round<Micros>(std::chrono::nanoseconds(duration.nanos()));
}

absl::Status ChooseCodec(v1::VideoCodec number, std::optional<VideoCodec>& codec) {
  return Choose(
      number, "video codec",
      {VideoCodec::kH264, VideoCodec::kHevc, VideoCodec::kAv1, VideoCodec::kCopy, VideoCodec::kVp9},
      codec);
}

absl::StatusOr<std::vector<Rung>> RungsOf(const v1::Ladder& ladder) {
  std::vector<Rung> rungs;
  for (const v1::Ladder::Rung& wanted : ladder.rungs()) {
    rungs.push_back({.size = wanted.size(), .bitrate = wanted.bitrate()});
    RETURN_IF_ERROR(ChooseCodec(wanted.codec(), rungs.back().codec));
  }
  return rungs;
}

PackagingRequest PackagingOf(const v1::Packaging& wanted) {
  PackagingRequest packaging{.ts_segments = wanted.ts_segments(),
                             .poster = wanted.poster(),
                             .iframe_playlists = wanted.iframe_playlists(),
                             .low_latency = wanted.low_latency()};
  if (wanted.has_segment_duration())
    packaging.segment_duration = MicrosOf(wanted.segment_duration());
  if (wanted.has_window()) packaging.window = MicrosOf(wanted.window());
  return packaging;
}

absl::StatusOr<RenditionRequest> RenditionOf(const v1::Rendition& wanted) {
  RenditionRequest rendition{
      .name = wanted.name(),
      .size = {wanted.width(), wanted.height()},
      .max_bitrate = wanted.max_bitrate(),
      .profile = wanted.profile(),
      .level = absl::EqualsIgnoreCase(wanted.level(), "auto") ? "" : wanted.level(),
      .tune = {wanted.tune().begin(), wanted.tune().end()}};
  RETURN_IF_ERROR(ChooseCodec(wanted.codec(), rendition.codec));
  RETURN_IF_ERROR(
      Choose(wanted.fit(), "fit", {Fit::kContain, Fit::kCover, Fit::kStretch}, rendition.fit));
  RETURN_IF_ERROR(
      Choose(wanted.preset(), "preset",
             {Preset::kFastest, Preset::kFast, Preset::kBalanced, Preset::kSlow, Preset::kBest},
             rendition.preset));
  RETURN_IF_ERROR(
      Choose(wanted.hdr(), "HDR mode", {HdrMode::kKeep, HdrMode::kToneMap}, rendition.hdr));
  RETURN_IF_ERROR(Choose(wanted.encoder(), "encoder",
                         {EncoderChoice::kNvenc, EncoderChoice::kCuda, EncoderChoice::kSoftware},
                         rendition.encoder));
  if (wanted.has_quality()) rendition.quality = wanted.quality();
  if (wanted.has_bitrate()) rendition.bitrate = wanted.bitrate();
  if (wanted.has_target_vmaf()) rendition.target_vmaf = wanted.target_vmaf();
  if (wanted.has_keyframe_interval()) {
    rendition.keyframe_interval = MicrosOf(wanted.keyframe_interval());
  }
  return rendition;
}

absl::StatusOr<AudioRequest> AudioOf(const v1::AudioSpec& wanted) {
  AudioRequest audio{.bitrate = wanted.bitrate(),
                     .channels = wanted.channels(),
                     .languages = {wanted.languages().begin(), wanted.languages().end()},
                     .sample_rate = wanted.sample_rate(),
                     .input = wanted.input()};
  if (!wanted.tracks().empty() && !wanted.groups().empty()) {
    return Error(kInvalidSpec, "audio is chosen by tracks or by groups, not both");
  }
  for (const int track : wanted.tracks()) audio.tracks.push_back({track});
  for (const v1::AudioSpec::Group& group : wanted.groups()) {
    audio.tracks.emplace_back(group.tracks().begin(), group.tracks().end());
  }
  if (wanted.loudness() != 0) audio.loudness = wanted.loudness();
  RETURN_IF_ERROR(Choose(
      wanted.codec(), "audio codec",
      {AudioCodec::kCopy, AudioCodec::kAac, AudioCodec::kOpus, AudioCodec::kNone}, audio.codec));
  return audio;
}

SubtitleRequest SubtitlesOf(const v1::SubtitleSpec& wanted) {
  const auto file_of = [](const v1::SubtitleFile& file) {
    return SubtitleFile{file.input(), file.language(), file.forced(), file.encoding()};
  };
  SubtitleRequest subtitles{{wanted.languages().begin(), wanted.languages().end()}, wanted.none()};
  for (const v1::SubtitleFile& file : wanted.files()) subtitles.files.push_back(file_of(file));
  if (wanted.has_burn_file()) subtitles.burn_file = file_of(wanted.burn_file());
  if (wanted.has_burn_track()) subtitles.burn_track = wanted.burn_track();
  if (wanted.has_burn_language()) subtitles.burn_language = wanted.burn_language();
  return subtitles;
}

absl::StatusOr<Overlay> OverlayOf(const v1::Overlay& wanted) {
  Overlay overlay{.input = wanted.input(), .width_percent = wanted.width_percent()};
  int place = overlay.column;
  RETURN_IF_ERROR(Choose(wanted.position(), "position", {0, 1, 2, 3, 4, 5, 6, 7, 8}, place));
  overlay.column = place % 3;
  overlay.row = place / 3;
  if (wanted.has_margin_percent()) overlay.margin_percent = wanted.margin_percent();
  if (wanted.has_opacity()) overlay.opacity = wanted.opacity();
  overlay.shown.start = MicrosOf(wanted.start());
  if (wanted.has_end()) overlay.shown.end = MicrosOf(wanted.end());
  return overlay;
}

absl::StatusOr<std::optional<Micros>> DurationOf(const v1::TranscodeSpec& spec) {
  if (spec.has_duration() && spec.has_end()) {
    return Error(kInvalidSpec, "give a duration or an end, not both");
  }
  if (spec.has_duration()) return MicrosOf(spec.duration());
  if (!spec.has_end()) return std::nullopt;
  const Micros duration = MicrosOf(spec.end()) - MicrosOf(spec.start());
  if (duration <= Micros(0)) return Error(kInvalidSpec, "the end must come after the start");
  return duration;
}

}  // namespace

absl::StatusOr<Request> ParseSpec(const v1::TranscodeSpec& spec, const std::string& output_name) {
  Request request{.output_name = output_name,
                  .start = MicrosOf(spec.start()),
                  .frame_rate = spec.frame_rate(),
                  .frame_count = spec.frame_count(),
                  .live = spec.live(),
                  .packaging = PackagingOf(spec.packaging()),
                  .max_size = spec.max_size_bytes(),
                  .strict = spec.strict(),
                  .score = spec.score(),
                  .keep_metadata = spec.keep_metadata(),
                  .only_if_smaller = spec.only_if_smaller(),
                  .skip_codecs = {spec.skip_codecs().begin(), spec.skip_codecs().end()},
                  .reference = spec.reference(),
                  .rotate = spec.rotate(),
                  .subtitles = SubtitlesOf(spec.subtitles()),
                  .fade = MicrosOf(spec.fade())};
  ASSIGN_OR_RETURN(request.audio, AudioOf(spec.audio()));
  ASSIGN_OR_RETURN(request.duration, DurationOf(spec));
  if (spec.program() != 0) request.program = spec.program();
  RETURN_IF_ERROR(Choose(
      spec.container(), "container",
      {Container::kMp4,  Container::kMov,  Container::kMkv,  Container::kWebm,  Container::kTs,
       Container::kJpeg, Container::kPng,  Container::kHls,  Container::kDash,  Container::kMp3,
       Container::kWav,  Container::kFlac, Container::kOpus, Container::kSrt,   Container::kVtt,
       Container::kGif,  Container::kWebp, Container::kNpy,  Container::kShots, Container::kScores},
      request.container));
  RETURN_IF_ERROR(Choose(spec.deinterlace(), "deinterlacing mode",
                         {DeinterlaceMode::kFrame, DeinterlaceMode::kField, DeinterlaceMode::kOff},
                         request.deinterlace));
  for (const v1::Rendition& rendition : spec.renditions()) {
    ASSIGN_OR_RETURN(request.renditions.emplace_back(), RenditionOf(rendition));
  }
  if (spec.has_ladder()) {
    ASSIGN_OR_RETURN(request.ladder, RungsOf(spec.ladder()));
  }
  for (const v1::Piece& piece : spec.pieces()) {
    request.pieces.push_back({piece.input(), MicrosOf(piece.start())});
    if (piece.has_end()) request.pieces.back().end = MicrosOf(piece.end());
  }
  for (const v1::Overlay& overlay : spec.overlays()) {
    ASSIGN_OR_RETURN(request.overlays.emplace_back(), OverlayOf(overlay));
  }
  if (spec.has_poster_time()) request.poster = {MicrosOf(spec.poster_time())};
  if (spec.poster_auto()) request.poster = PosterChoice{};
  if (spec.has_sprite_interval()) request.sprite_interval = MicrosOf(spec.sprite_interval());
  if (spec.has_clip_duration()) request.clip_duration = MicrosOf(spec.clip_duration());
  if (spec.has_retention()) request.retention = MicrosOf(spec.retention());
  request.clip_by_shot = spec.clip_by_shot();
  request.crop_auto = spec.crop_auto();
  if (spec.has_crop()) {
    // A client cannot give both. The daemon does, to pass on what the analysis found.
    (request.crop_auto ? request.picture : request.crop) = {
        spec.crop().x(), spec.crop().y(), spec.crop().width(), spec.crop().height()};
  }
  return request;
}

}  // namespace transcoded::plan
