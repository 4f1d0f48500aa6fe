#include "client/cli/run_flags.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/suggest.h"
#include "client/cli/edit_flags.h"
#include "client/cli/values.h"
#include "client/utf8.h"

namespace transcoded::cli {
namespace {

namespace v1 = transcode::v1;

// A flag that gives what `parse` makes of its text to `store`.
template <typename Parse, typename Store>
ValueFlag Parsed(const char* name, const std::string& value_name, const char* help,
                 const Parse& parse, const Store& store) {
  return {name, value_name, help, [=](const std::string& text) {
            const auto value = parse(text);
            if (value.ok()) store(*value);
            return value.status();
          }};
}

// One value of an enum: its name, then its other spellings.
struct Choice {
  int value;
  std::vector<std::string> names;
};

std::vector<std::string> NamesOf(const std::vector<Choice>& choices) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const Choice& choice : choices) names.push_back(choice.names.front());
  return names;
}

absl::StatusOr<int> ParseChoice(const std::vector<Choice>& choices, absl::string_view text) {
  const std::string typed = absl::AsciiStrToLower(absl::StripPrefix(text, "."));
  // The names come before the other spellings, to win a tie.
  std::vector<std::string> spellings = NamesOf(choices);
  for (const Choice& choice : choices) {
    if (std::count(choice.names.begin(), choice.names.end(), typed) > 0) return choice.value;
    spellings.insert(spellings.end(), choice.names.begin() + 1, choice.names.end());
  }
  return Error(kInvalidSpec, absl::StrCat("expected one of ", absl::StrJoin(NamesOf(choices), ", "),
                                          DidYouMean(typed, spellings)));
}

ValueFlag OneOf(const char* name, const char* help, const std::vector<Choice>& choices,
                const std::function<void(int)>& store) {
  return Parsed(
      name, absl::StrJoin(NamesOf(choices), "|"), help,
      [=](const std::string& text) { return ParseChoice(choices, text); }, store);
}

std::vector<Choice> CodecChoices() {
  return {{v1::VIDEO_CODEC_H264, {"h264", "h.264", "avc", "x264"}},
          {v1::VIDEO_CODEC_HEVC, {"hevc", "h265", "h.265", "x265"}},
          {v1::VIDEO_CODEC_AV1, {"av1"}},
          {v1::VIDEO_CODEC_VP9, {"vp9", "libvpx-vp9"}},
          {v1::VIDEO_CODEC_COPY, {"copy"}}};
}

// 720, 720p, 720:3M, 1080:hevc:4M.
absl::StatusOr<v1::Ladder::Rung> ParseRung(absl::string_view text) {
  const std::vector<absl::string_view> words = absl::StrSplit(text, ':');
  const absl::StatusOr<int> size = ParseHeight(words.front());
  if (!size.ok())
    return Error(kInvalidSpec, "expected auto, or rungs such as 1080:6M,720:hevc,360");
  v1::Ladder::Rung rung;
  rung.set_size(*size);
  for (size_t i = 1; i < words.size(); ++i) {
    const absl::string_view word = absl::StripAsciiWhitespace(words[i]);
    if (!word.empty() && absl::ascii_isalpha(word.front())) {
      ASSIGN_OR_RETURN(const int codec, ParseChoice(CodecChoices(), word));
      rung.set_codec(static_cast<v1::VideoCodec>(codec));
    } else {
      ASSIGN_OR_RETURN(const int64_t bitrate, ParseBitrate(word));
      rung.set_bitrate(bitrate);
    }
  }
  return rung;
}

absl::StatusOr<v1::Ladder> ParseLadder(const std::string& text) {
  v1::Ladder ladder;
  if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(text), "auto")) return ladder;
  for (const absl::string_view rung : absl::StrSplit(text, ',')) {
    ASSIGN_OR_RETURN(*ladder.add_rungs(), ParseRung(rung));
  }
  return ladder;
}

absl::StatusOr<std::string> ParseWord(const std::string& text) {
  if (text.empty() || !IsUtf8(text)) return Error(kInvalidSpec, "expected a word");
  return absl::AsciiStrToLower(text);
}

// One setting, or several between commas.
absl::Status AddTuning(const std::string& text, v1::Rendition& video) {
  for (const absl::string_view setting : absl::StrSplit(text, ',')) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(setting, absl::MaxSplits('=', 1));
    if (parts.first.empty() || parts.second.empty() || !IsUtf8(text)) {
      return Error(kInvalidSpec,
                   "expected NAME=VALUE, such as b-frames=2 or preset=p4; for the low "
                   "latency of FFmpeg's -tune, use --live");
    }
    if (absl::StrContains(parts.second, '=')) {
      return Error(kInvalidSpec, "settings are parted by commas");
    }
    (*video.mutable_tune())[parts.first] = parts.second;
  }
  return absl::OkStatus();
}

absl::StatusOr<int> ParsePriority(const std::string& text) {
  if (int priority = 0; absl::SimpleAtoi(text, &priority)) return priority;
  return Error(kInvalidSpec, "expected a whole number from -100 to 100");
}

void SetTracks(const std::vector<std::vector<int>>& groups, v1::AudioSpec& audio) {
  audio.clear_tracks();
  audio.clear_groups();
  // A daemon of the first release knows no groups.
  const bool joins =
      std::ranges::any_of(groups, [](const auto& group) { return group.size() > 1; });
  for (const std::vector<int>& group : groups) {
    auto& tracks = joins ? *audio.add_groups()->mutable_tracks() : *audio.mutable_tracks();
    tracks.Add(group.begin(), group.end());
  }
}

void SetSubtitles(const std::vector<std::string>& languages, v1::SubtitleSpec& subtitles) {
  subtitles.clear_languages();
  subtitles.set_none(languages == std::vector<std::string>{"none"});
  if (!subtitles.none()) subtitles.mutable_languages()->Assign(languages.begin(), languages.end());
}

absl::Status SetPoster(const std::string& text, v1::TranscodeSpec& spec) {
  if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(text), "auto")) {
    spec.set_poster_auto(true);
    return absl::OkStatus();
  }
  const absl::StatusOr<absl::Duration> time = ParseTime(text);
  if (!time.ok()) return Error(kInvalidSpec, "expected auto, or a time such as 90 or 1:30");
  SetTime(*time, spec.mutable_poster_time());
  return absl::OkStatus();
}

absl::Status SetCrop(const std::string& text, v1::TranscodeSpec& spec) {
  spec.clear_crop();
  spec.set_crop_auto(absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(text), "auto"));
  if (spec.crop_auto()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const PictureArea area, ParseCrop(text));
  v1::Rectangle& crop = *spec.mutable_crop();
  crop.set_x(area.x);
  crop.set_y(area.y);
  crop.set_width(area.width);
  crop.set_height(area.height);
  return absl::OkStatus();
}

absl::Status SetClips(const std::string& text, v1::TranscodeSpec& spec) {
  spec.clear_clip_duration();
  spec.set_clip_by_shot(absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(text), "shot"));
  if (spec.clip_by_shot()) return absl::OkStatus();
  const absl::StatusOr<absl::Duration> time = ParseTime(text);
  if (!time.ok()) return Error(kInvalidSpec, "expected shot, or a time such as 90, 1:30 or 1h");
  SetTime(*time, spec.mutable_clip_duration());
  return absl::OkStatus();
}

std::vector<ValueFlag> PictureFlags(v1::TranscodeSpec* spec, v1::Rendition* video) {
  return {
      Parsed("--height", "N", "Height as shown; the width follows", ParseHeight,
             [=](int height) { video->set_height(height); }),
      Parsed("--width", "N", "Width; the height follows", ParseCount,
             [=](int width) { video->set_width(width); }),
      Parsed("--size", "WxH", "Width and height", ParseSize,
             [=](PictureArea size) {
               video->set_width(size.width);
               video->set_height(size.height);
             }),
      OneOf("--fit", "How the picture fills --size (default contain)",
            {{v1::FIT_CONTAIN, {"contain"}},
             {v1::FIT_COVER, {"cover"}},
             {v1::FIT_STRETCH, {"stretch"}}},
            [=](int fit) { video->set_fit(static_cast<v1::Fit>(fit)); }),
      {"--crop", "WxH+X+Y|auto", "The part of the upright source to keep; auto removes black bars",
       [=](const std::string& text) { return SetCrop(text, *spec); }},
      OneOf("--rotate", "Turn the picture clockwise",
            {{90, {"90", "-270"}}, {180, {"180", "-180"}}, {270, {"270", "-90"}}, {0, {"0"}}},
            [=](int degrees) { spec->set_rotate(degrees); }),
      Parsed("--fade", "TIME", "Fade the picture and the sound in and out", ParseTime,
             [=](absl::Duration time) { SetTime(time, spec->mutable_fade()); }),
      Parsed("--fps", "RATE", "A constant frame rate, such as 25 or 30000/1001", ParseFrameRate,
             [=](double rate) { spec->set_frame_rate(rate); }),
      Parsed("--frames", "N", "So many evenly spaced frames, for OUT.npy or numbered stills",
             ParseCount, [=](int count) { spec->set_frame_count(count); }),
      OneOf("--hdr", "What to do with HDR (default: keep, but tonemap for H.264)",
            {{v1::HDR_MODE_KEEP, {"keep"}}, {v1::HDR_MODE_TONEMAP, {"tonemap", "tone-map"}}},
            [=](int mode) { video->set_hdr(static_cast<v1::HdrMode>(mode)); }),
  };
}

std::vector<ValueFlag> EncoderFlags(v1::TranscodeSpec* spec, v1::Rendition* video) {
  return {
      OneOf("--codec", "Video codec (default h264, or av1 in WebM)", CodecChoices(),
            [=](int codec) { video->set_codec(static_cast<v1::VideoCodec>(codec)); }),
      Parsed("--quality", "N", "Constant quality, as CQ or CRF; lower is better", ParseCount,
             [=](int quality) { video->set_quality(quality); }),
      Parsed("--bitrate", "RATE", "Average bitrate, such as 3M or 800k", ParseBitrate,
             [=](int64_t rate) { video->set_bitrate(rate); }),
      Parsed("--max-bitrate", "RATE", "Highest bitrate; equal to --bitrate, a constant one",
             ParseBitrate, [=](int64_t rate) { video->set_max_bitrate(rate); }),
      Parsed("--target-vmaf", "SCORE", "Give each shot the cheapest quality that reaches this VMAF",
             ParseVmaf, [=](double score) { video->set_target_vmaf(score); }),
      Parsed("--max-size", "SIZE", "The best quality that fits in this size, such as 10MB",
             ParseFileSize, [=](int64_t bytes) { spec->set_max_size_bytes(bytes); }),
      OneOf("--preset", "Speed against size (default balanced)",
            {{v1::PRESET_FASTEST, {"fastest"}},
             {v1::PRESET_FAST, {"fast"}},
             {v1::PRESET_BALANCED, {"balanced"}},
             {v1::PRESET_SLOW, {"slow"}},
             {v1::PRESET_BEST, {"best"}}},
            [=](int preset) { video->set_preset(static_cast<v1::Preset>(preset)); }),
      Parsed("--keyframe-interval", "TIME", "Time between keyframes", ParseTime,
             [=](absl::Duration time) { SetTime(time, video->mutable_keyframe_interval()); }),
      Parsed("--profile", "NAME", "Codec profile, such as high or main10", ParseWord,
             [=](const std::string& profile) { video->set_profile(profile); }),
      Parsed("--level", "LEVEL", "Codec level, such as 4.1", ParseWord,
             [=](const std::string& level) { video->set_level(level); }),
      OneOf("--encoder", "Insist on this encoder (default auto)",
            {{v1::ENCODER_UNSPECIFIED, {"auto"}},
             {v1::ENCODER_NVENC, {"nvenc"}},
             {v1::ENCODER_CUDA, {"cuda"}},
             {v1::ENCODER_SOFTWARE, {"software"}}},
            [=](int encoder) { video->set_encoder(static_cast<v1::Encoder>(encoder)); }),
      {"--tune", "NAME=VALUE", "An encoder's setting, such as b-frames=2; may be repeated",
       [=](const std::string& text) { return AddTuning(text, *video); }, /*repeatable=*/true},
  };
}

std::vector<ValueFlag> AudioFlags(v1::AudioSpec* audio) {
  return {
      OneOf("--audio-codec", "Audio codec (auto copies where players accept it)",
            {{v1::AUDIO_CODEC_UNSPECIFIED, {"auto"}},
             {v1::AUDIO_CODEC_COPY, {"copy"}},
             {v1::AUDIO_CODEC_AAC, {"aac"}},
             {v1::AUDIO_CODEC_OPUS, {"opus"}},
             {v1::AUDIO_CODEC_NONE, {"none", "off"}}},
            [=](int codec) { audio->set_codec(static_cast<v1::AudioCodec>(codec)); }),
      Parsed("--audio-bitrate", "RATE", "Bitrate of each audio track, such as 128k", ParseBitrate,
             [=](int64_t rate) { audio->set_bitrate(rate); }),
      Parsed("--audio-channels", "N", "Channels: 1 to 8, mono, stereo, 5.1 or 7.1", ParseChannels,
             [=](int channels) { audio->set_channels(channels); }),
      Parsed("--audio-tracks", "LIST", "Audio tracks to keep, from 0, such as 0,2; 0+1 joins two",
             ParseTrackList,
             [=](const std::vector<std::vector<int>>& groups) { SetTracks(groups, *audio); }),
      Parsed("--audio-lang", "LIST", "Languages of the audio tracks to keep, such as eng,deu",
             ParseLanguages,
             [=](const std::vector<std::string>& languages) {
               audio->mutable_languages()->Assign(languages.begin(), languages.end());
             }),
      Parsed("--sample-rate", "HZ", "Audio samples a second, such as 16000 or 44.1k",
             ParseSampleRate, [=](int rate) { audio->set_sample_rate(rate); }),
      Parsed("--loudness", "LUFS",
             "Integrated loudness, such as -16, with a true peak of at most -1 dBTP", ParseLoudness,
             [=](double lufs) { audio->set_loudness(lufs); }),
  };
}

std::vector<ValueFlag> ContainerFlags(v1::TranscodeSpec* spec) {
  return {
      OneOf("--format", "File format (default: by OUT's extension)",
            {{v1::CONTAINER_MP4, {"mp4"}},
             {v1::CONTAINER_MOV, {"mov"}},
             {v1::CONTAINER_MKV, {"mkv", "matroska"}},
             {v1::CONTAINER_WEBM, {"webm"}},
             {v1::CONTAINER_TS, {"ts", "mpegts"}},
             {v1::CONTAINER_HLS, {"hls", "m3u8"}},
             {v1::CONTAINER_DASH, {"dash", "mpd"}},
             {v1::CONTAINER_JPEG, {"jpg", "jpeg"}},
             {v1::CONTAINER_PNG, {"png"}},
             {v1::CONTAINER_GIF, {"gif"}},
             {v1::CONTAINER_WEBP, {"webp"}},
             {v1::CONTAINER_NPY, {"npy"}},
             {v1::CONTAINER_MP3, {"mp3"}},
             {v1::CONTAINER_WAV, {"wav"}},
             {v1::CONTAINER_FLAC, {"flac"}},
             {v1::CONTAINER_OPUS, {"opus"}},
             {v1::CONTAINER_SCORES, {"scores"}},
             {v1::CONTAINER_SHOTS, {"shots"}},
             {v1::CONTAINER_SRT, {"srt"}},
             {v1::CONTAINER_VTT, {"vtt", "webvtt"}}},
            [=](int format) { spec->set_container(static_cast<v1::Container>(format)); }),
      Parsed("--subtitle-lang", "LIST", "Languages of the subtitle tracks to keep, or none",
             ParseLanguages,
             [=](const std::vector<std::string>& languages) {
               SetSubtitles(languages, *spec->mutable_subtitles());
             }),
      {"--poster-at", "TIME|auto", "Which picture a still or a ladder's poster shows",
       [=](const std::string& text) { return SetPoster(text, *spec); }},
      Parsed("--sprites", "TIME",
             "Thumbnails this far apart: for an index OUT.vtt, or beside a playlist", ParseTime,
             [=](absl::Duration time) { SetTime(time, spec->mutable_sprite_interval()); }),
      {"--by", "TIME|shot", "Cut into clips this long, or by shot, named as in clip-%04d.mp4",
       [=](const std::string& text) { return SetClips(text, *spec); }},
      Parsed("--ladder", "RUNGS", "Several sizes at once: auto, or such as 1080:6M,720:hevc,360",
             ParseLadder, [=](const v1::Ladder& ladder) { *spec->mutable_ladder() = ladder; }),
      Parsed("--segment-duration", "TIME",
             "Length of HLS and DASH segments (default 4 s; live, 2 s)", ParseTime,
             [=](absl::Duration time) {
               SetTime(time, spec->mutable_packaging()->mutable_segment_duration());
             }),
      OneOf("--segment-format", "Kind of HLS segments (default cmaf)",
            {{0, {"cmaf", "fmp4", "mp4"}}, {1, {"ts", "mpegts"}}},
            [=](int ts) { spec->mutable_packaging()->set_ts_segments(ts != 0); }),
      Parsed(
          "--window", "TIME", "How much a live playlist lists (default 30 s)", ParseTime,
          [=](absl::Duration time) { SetTime(time, spec->mutable_packaging()->mutable_window()); }),
  };
}

// These hold for every output.
std::vector<ValueFlag> JobFlags(v1::TranscodeStart* start) {
  v1::TranscodeSpec* spec = start->mutable_spec();
  return {
      Parsed("--start", "TIME", "Where to begin, such as 90 or 1:30", ParseTime,
             [=](absl::Duration time) { SetTime(time, spec->mutable_start()); }),
      Parsed("--duration", "TIME", "How much to keep", ParseTime,
             [=](absl::Duration time) { SetTime(time, spec->mutable_duration()); }),
      Parsed("--end", "TIME", "Where to stop, instead of --duration", ParseTime,
             [=](absl::Duration time) { SetTime(time, spec->mutable_end()); }),
      OneOf("--deinterlace", "A picture for each frame (default) or each field",
            {{v1::DEINTERLACE_FRAME, {"frame"}},
             {v1::DEINTERLACE_FIELD, {"field"}},
             {v1::DEINTERLACE_OFF, {"off", "none"}}},
            [=](int mode) { spec->set_deinterlace(static_cast<v1::Deinterlace>(mode)); }),
      Parsed("--program", "N", "The programme of a transport stream, as probe numbers it",
             ParseCount, [=](int program) { spec->set_program(program); }),
      Parsed("--reconnect-timeout", "TIME", "How long a live URL may stay away (default 30 s)",
             ParseTime,
             [=](absl::Duration time) { SetTime(time, start->mutable_reconnect_timeout()); }),
      Parsed("--priority", "N", "From -100 to 100; higher starts first (default 0)", ParsePriority,
             [=](int priority) { start->set_priority(priority); }),
      Parsed("--device", "DEVICE", "Where to run: auto, cpu, gpu:N or a UUID", ParseDevice,
             [=](const std::string& device) { start->set_device(device); }),
      Parsed("--decode-device", "DEVICE", "Another GPU to decode on", ParseDevice,
             [=](const std::string& device) {
               start->set_decode_device(device == "auto" ? "" : device);
             }),
  };
}

}  // namespace

std::vector<ValueFlag> RunFlags(v1::TranscodeStart& start, v1::TranscodeSpec& output) {
  v1::TranscodeSpec* spec = &output;
  if (spec->renditions().empty()) spec->add_renditions();
  v1::Rendition* video = spec->mutable_renditions(0);
  std::vector<ValueFlag> flags;
  for (const auto& group :
       {EncoderFlags(spec, video), PictureFlags(spec, video), AudioFlags(spec->mutable_audio()),
        EditFlags(start, output), ContainerFlags(spec), JobFlags(&start)}) {
    flags.insert(flags.end(), group.begin(), group.end());
  }
  return flags;
}

}  // namespace transcoded::cli
