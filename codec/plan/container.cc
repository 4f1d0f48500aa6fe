#include "codec/plan/container.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::plan {
namespace {

bool Contains(const std::vector<std::string_view>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// Only AAC plays in every browser.
ContainerRules CmafRules(Container container, const char* label, std::string_view extension) {
  return {.container = container,
          .label = label,
          .extensions = {extension},
          .video = {"h264", "hevc", "av1", "vp9"},
          .usual_audio = {"aac"},
          .other_audio = {"ac3", "eac3", "opus", "mp3"},
          .subtitles = {"webvtt"},
          .text_subtitle = "webvtt",
          .holds_chapters = false};
}

// NOLINTNEXTLINE(readability-function-size): it is one table.
const std::array<ContainerRules, 22>& AllRules() {
  static const std::array<ContainerRules, 22> rules{{
      {.container = Container::kMp4,
       .label = "MP4",
       .muxer = "mp4",
       .extensions = {"mp4", "m4v", "m4a"},
       .video = {"h264", "hevc", "av1", "vp9", "mpeg4", "mpeg2video", "mpeg1video", "mjpeg"},
       .usual_audio = {"aac", "mp3", "ac3", "eac3"},
       .other_audio = {"alac", "opus", "flac", "dts", "mp2"},
       .subtitles = {"mov_text", "dvd_subtitle"},
       .text_subtitle = "mov_text"},
      {.container = Container::kMov,
       .label = "MOV",
       .muxer = "mov",
       .extensions = {"mov"},
       .video = {"h264", "hevc", "prores", "dnxhd", "mpeg4", "mpeg2video", "mjpeg", "dvvideo"},
       .usual_audio = {"aac", "ac3", "eac3", "alac", "pcm_s16le", "pcm_s16be", "pcm_s24le",
                       "pcm_s24be"},
       .other_audio = {"mp3", "mp2", "pcm_s32le", "pcm_f32le"},
       .subtitles = {"mov_text"},
       .text_subtitle = "mov_text"},
      {.container = Container::kMkv,
       .label = "MKV",
       .muxer = "matroska",
       .extensions = {"mkv", "mka"},
       .usual_audio = {"aac", "mp3", "mp2", "ac3", "eac3", "dts", "truehd", "flac", "opus",
                       "vorbis", "alac", "pcm_s16le", "pcm_s24le"},
       .other_audio = {"pcm_s16be", "pcm_s24be", "pcm_s32le", "pcm_f32le", "wavpack"},
       .subtitles = {"subrip", "ass", "webvtt", "dvd_subtitle", "dvb_subtitle",
                     "hdmv_pgs_subtitle"},
       .text_subtitle = "subrip"},
      {.container = Container::kWebm,
       .label = "WebM",
       .muxer = "webm",
       .extensions = {"webm"},
       .video = {"av1", "vp9", "vp8"},
       .usual_audio = {"opus", "vorbis"},
       .audio_encoder = "libopus",
       .subtitles = {"webvtt"},
       .text_subtitle = "webvtt"},
      {.container = Container::kTs,
       .label = "TS",
       .muxer = "mpegts",
       .extensions = {"ts"},
       .video = {"h264", "hevc", "mpeg2video", "mpeg1video"},
       .usual_audio = {"aac", "mp3", "mp2", "ac3", "eac3"},
       .other_audio = {"opus", "dts"},
       .subtitles = {"dvb_subtitle", "dvb_teletext"},
       .holds_chapters = false,
       .global_header = false},
      {.container = Container::kJpeg, .label = "JPEG", .extensions = {"jpg", "jpeg"}},
      {.container = Container::kPng, .label = "PNG", .extensions = {"png"}},
      CmafRules(Container::kHls, "HLS", "m3u8"),
      CmafRules(Container::kDash, "DASH", "mpd"),
      {.container = Container::kMp3,
       .label = "MP3",
       .muxer = "mp3",
       .extensions = {"mp3"},
       .usual_audio = {"mp3"},
       .audio_encoder = "libmp3lame"},
      // These two are encoded even from their own codec, which loses nothing and keeps any pause.
      {.container = Container::kWav,
       .label = "WAV",
       .muxer = "wav",
       .extensions = {"wav"},
       .other_audio = {"pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le"},
       .audio_encoder = "pcm_s16le",
       .holds_chapters = false},
      {.container = Container::kFlac,
       .label = "FLAC",
       .muxer = "flac",
       .extensions = {"flac"},
       .other_audio = {"flac"},
       .audio_encoder = "flac",
       .holds_chapters = false},
      {.container = Container::kOpus,
       .label = "Opus",
       .muxer = "opus",
       .extensions = {"opus"},
       .usual_audio = {"opus"},
       .audio_encoder = "libopus"},
      {.container = Container::kSrt,
       .label = "SRT",
       .muxer = "srt",
       .extensions = {"srt"},
       .subtitles = {"subrip"},
       .text_subtitle = "subrip"},
      {.container = Container::kVtt,
       .label = "WebVTT",
       .muxer = "webvtt",
       .extensions = {"vtt"},
       .subtitles = {"webvtt"},
       .text_subtitle = "webvtt"},
      {.container = Container::kGif, .label = "GIF", .muxer = "gif", .extensions = {"gif"}},
      {.container = Container::kWebp, .label = "WebP", .muxer = "webp", .extensions = {"webp"}},
      {.container = Container::kNpy, .label = "NumPy", .extensions = {"npy"}},
      {.container = Container::kShots, .label = "a list of shots", .extensions = {"json"}},
      {.container = Container::kScores, .label = "scores", .extensions = {"json"}},
      {.container = Container::kHlsTs,
       .label = "HLS with TS segments",
       .extensions = {"m3u8"},
       .video = {"h264", "hevc"},
       .usual_audio = {"aac"},
       .other_audio = {"ac3", "eac3", "mp3"},
       .subtitles = {"webvtt"},
       .text_subtitle = "webvtt",
       .holds_chapters = false,
       .global_header = false},
      {.container = Container::kFlv,
       .label = "FLV",
       .muxer = "flv",
       .extensions = {"flv"},
       .video = {"h264", "hevc", "av1"},
       .usual_audio = {"aac"},
       .other_audio = {"mp3"},
       .holds_chapters = false},
  }};
  return rules;
}

std::string ExtensionOf(const std::string& name) {
  const size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : absl::AsciiStrToLower(name.substr(dot + 1));
}

// Such as a video's, which a list of shots or scores would then replace.
bool HasMediaExtension(const std::string& name) {
  const std::string extension = ExtensionOf(name);
  return extension != "json" && std::ranges::any_of(AllRules(), [&](const ContainerRules& rules) {
           return Contains(rules.extensions, extension);
         });
}

absl::StatusOr<Container> NamedContainer(const Request& request) {
  if (!request.reference.empty()) {
    const bool json = request.output_name.empty() || ExtensionOf(request.output_name) == "json";
    const bool named =
        request.container == Container::kScores && !HasMediaExtension(request.output_name);
    if (request.container ? named : json) return Container::kScores;
    return Error(kInvalidSpec,
                 "with a reference the output is scores, so its name must end in .json");
  }
  if (request.container == Container::kShots && HasMediaExtension(request.output_name)) {
    return Error(kInvalidSpec,
                 "a list of shots is JSON, so its name must end in .json; for a clip of each shot, "
                 "give --by shot");
  }
  if (request.container) return *request.container;
  if (request.output_name.empty()) return Container::kMp4;
  const std::string extension = ExtensionOf(request.output_name);
  if (extension == "json")
    return Error(kInvalidSpec,
                 "a .json output must say what it holds: give --shots or --reference");
  for (const ContainerRules& rules : AllRules()) {
    if (rules.container == Container::kFlv && !request.live) continue;
    if (Contains(rules.extensions, extension)) return rules.container;
  }
  return Error(
      kInvalidSpec,
      absl::StrCat(
          "cannot tell the format of \"", request.output_name,
          "\": end it in .mp4, .mov, .mkv, .webm, .ts, .m3u8, .mpd, .jpg, .png, .gif, "
          ".webp, .npy, .mp3, .m4a, .mka, .wav, .flac, .opus, .srt or .vtt, or name a format"));
}

}  // namespace

bool ContainerRules::HoldsVideo(std::string_view codec) const {
  return video.empty() || Contains(video, codec);
}

bool ContainerRules::HoldsAudio(std::string_view codec) const {
  return PlayersAcceptAudio(codec) || Contains(other_audio, codec);
}

bool ContainerRules::PlayersAcceptAudio(std::string_view codec) const {
  return Contains(usual_audio, codec);
}

bool ContainerRules::HoldsSubtitle(std::string_view codec) const {
  return Contains(subtitles, codec);
}

const ContainerRules& RulesOf(Container container) {
  return AllRules().at(static_cast<size_t>(container));
}

absl::StatusOr<Container> ChooseContainer(const Request& request) {
  ASSIGN_OR_RETURN(const Container container, NamedContainer(request));
  if (!IsPackage(container) && request.packaging != PackagingRequest{}) {
    return Error(kInvalidSpec, "only HLS and DASH have segments, a window or a poster");
  }
  if (request.live && (IsSoundFile(container) || IsSubtitleFile(container))) {
    return Error(kInvalidSpec, absl::StrCat(RulesOf(container).label, " output cannot be live"));
  }
  if (request.sprite_interval && container != Container::kVtt && !IsPackage(container)) {
    return Error(kInvalidSpec,
                 "only HLS and DASH carry sprites: use --also thumbs.vtt --sprites TIME");
  }
  if (request.frame_count != 0 && !IsStills(container) && container != Container::kNpy) {
    return Error(kInvalidSpec,
                 "only a NumPy array and numbered stills take a number of frames: use --also "
                 "frames.npy --frames N");
  }
  if (request.poster && !IsStills(container) && !IsPackage(container)) {
    return Error(
        kInvalidSpec,
        "only a still, HLS and DASH have a poster: use --also poster.jpg --poster-at TIME");
  }
  return container == Container::kHls && request.packaging.ts_segments ? Container::kHlsTs
                                                                       : container;
}

bool NamesAudioFile(const Request& request, Container container) {
  return IsSoundFile(container) || Contains({"m4a", "mka"}, ExtensionOf(request.output_name));
}

}  // namespace transcoded::plan
