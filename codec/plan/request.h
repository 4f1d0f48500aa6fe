#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "codec/plan/geometry.h"
#include "codec/plan/units.h"

namespace transcode::v1 {
class TranscodeSpec;
}  // namespace transcode::v1

namespace transcoded::plan {

enum class Container {
  kMp4,
  kMov,
  kMkv,
  kWebm,
  kTs,
  kJpeg,
  kPng,
  kHls,
  kDash,
  kMp3,
  kWav,
  kFlac,
  kOpus,
  kSrt,
  kVtt,
  kGif,
  kWebp,
  kNpy,
  kShots,
  kScores,
  // These are never asked for: HLS with TS segments, and what RTMP carries.
  kHlsTs,
  kFlv,
};
enum class VideoCodec {
  kH264,
  kHevc,
  kAv1,
  kCopy,
  kVp9,
  // These come with their container, and are never asked for.
  kJpeg,
  kPng,
  kGif,
  kWebp,
  // Bare pixels, which are put on a sheet or looked at.
  kThumbnail,
  // Bare RGB pixels, for an array.
  kRgb,
};
enum class AudioCodec { kAuto, kCopy, kAac, kOpus, kNone };
enum class Preset { kFastest, kFast, kBalanced, kSlow, kBest };
// Numbered as in the API.
enum class EncoderChoice { kAuto, kNvenc, kCuda, kSoftware };
enum class HdrMode { kAuto, kKeep, kToneMap };
enum class DeinterlaceMode { kFrame, kField, kOff };

inline bool IsStills(Container container) {
  return container == Container::kJpeg || container == Container::kPng;
}

inline bool IsAnimation(Container container) {
  return container == Container::kGif || container == Container::kWebp;
}

// It holds one audio track, and no timestamps.
inline bool IsSoundFile(Container container) {
  return container == Container::kMp3 || container == Container::kWav ||
         container == Container::kFlac || container == Container::kOpus;
}

inline bool IsSubtitleFile(Container container) {
  return container == Container::kSrt || container == Container::kVtt;
}

inline bool IsImageCodec(VideoCodec codec) { return codec >= VideoCodec::kJpeg; }

inline bool IsQuickTimeFamily(Container container) {
  return container == Container::kMp4 || container == Container::kMov;
}

inline bool IsMatroskaFamily(Container container) {
  return container == Container::kMkv || container == Container::kWebm;
}

inline bool IsPackage(Container container) {
  return container == Container::kHls || container == Container::kDash ||
         container == Container::kHlsTs;
}

struct RenditionRequest {
  std::string name;
  std::optional<VideoCodec> codec;
  Size size;
  Fit fit = Fit::kContain;
  std::optional<int> quality;
  std::optional<int64_t> bitrate;
  int64_t max_bitrate = 0;
  Preset preset = Preset::kBalanced;
  HdrMode hdr = HdrMode::kAuto;
  std::optional<Micros> keyframe_interval;
  std::string profile;
  std::string level;  // Empty leaves it to the encoder.
  EncoderChoice encoder = EncoderChoice::kAuto;
  std::map<std::string, std::string> tune;
  std::optional<double> target_vmaf;
};

struct AudioRequest {
  AudioCodec codec = AudioCodec::kAuto;
  int64_t bitrate = 0;
  int channels = 0;
  // For each track of the output, those of the input that it is made from.
  std::vector<std::vector<int>> tracks;
  std::vector<std::string> languages;
  int sample_rate = 0;
  // In LUFS.
  std::optional<double> loudness;
  // The further input that replaces the sound.
  std::string input;

  // Whether it asks for anything that a copy cannot give.
  bool HasSettings() const { return bitrate != 0 || channels != 0 || sample_rate != 0 || loudness; }
  bool ChoosesTracks() const { return !tracks.empty() || !languages.empty(); }
};

struct SubtitleFile {
  std::string input;
  std::string language;
  bool forced = false;
  std::string encoding;
  bool operator==(const SubtitleFile&) const = default;
};

struct SubtitleRequest {
  std::vector<std::string> languages;
  bool none = false;
  std::vector<SubtitleFile> files;
  // At most one of these three is set.
  std::optional<SubtitleFile> burn_file;
  std::optional<int> burn_track;
  std::optional<std::string> burn_language;

  bool Burns() const { return burn_file || burn_track || burn_language; }
  std::vector<SubtitleFile> AllFiles() const {
    std::vector<SubtitleFile> all = files;
    if (burn_file) all.push_back(*burn_file);
    return all;
  }
};

struct PieceRequest {
  std::string input;
  Micros start{0};
  std::optional<Micros> end;
};

struct Overlay {
  std::string input;
  // From 0 to 2: left to right, and top to bottom.
  int column = 2;
  int row = 0;
  double width_percent = 0;
  double margin_percent = 2;
  double opacity = 1;
  TimeRange shown{Micros(0), Micros::max()};
};

struct PosterChoice {
  // Unset chooses by the pictures.
  std::optional<Micros> time;
};

struct Rung {
  int size = 0;
  std::optional<VideoCodec> codec;
  int64_t bitrate = 0;
};

struct PackagingRequest {
  std::optional<Micros> segment_duration;
  bool ts_segments = false;
  bool poster = false;
  std::optional<Micros> window;
  bool iframe_playlists = false;
  bool low_latency = false;
  bool operator==(const PackagingRequest&) const = default;
};

// What a client asked of one output. transcode/v1/spec.proto explains each field.
struct Request {
  std::string output_name;
  std::optional<Container> container;
  std::vector<RenditionRequest> renditions;
  AudioRequest audio;
  Micros start{0};
  std::optional<Micros> duration;
  double frame_rate = 0;
  int frame_count = 0;
  std::optional<Rect> crop;
  DeinterlaceMode deinterlace = DeinterlaceMode::kFrame;
  bool live = false;
  std::optional<std::vector<Rung>> ladder;
  PackagingRequest packaging;
  int64_t max_size = 0;
  std::optional<int> program;
  bool strict = false;
  bool score = false;
  bool keep_metadata = false;
  bool only_if_smaller = false;
  std::vector<std::string> skip_codecs;
  std::string reference;
  int rotate = 0;
  SubtitleRequest subtitles;
  std::optional<PosterChoice> poster;
  std::optional<Micros> sprite_interval;
  std::optional<Micros> clip_duration;
  std::optional<Micros> retention;
  // A stored channel's recording, which begins a new file when copied video changes its codec.
  bool is_recording = false;
  std::vector<PieceRequest> pieces;
  Micros fade{0};
  std::vector<Overlay> overlays;
  // Pieces begin with the frame that is on screen at the start, and not with the next. A job's
  // outputs share their pieces, so this is only for a pass of its own.
  bool starts_on_shown_frame = false;
  bool clip_by_shot = false;
  bool crop_auto = false;
  // For `crop_auto`, once the analysis has looked: what lies within the bars, before `rotate`. It
  // is empty when there are none.
  std::optional<Rect> picture;

  bool AwaitsPicture() const { return crop_auto && !picture; }
  bool CopiesVideo() const {
    return std::ranges::count(renditions, VideoCodec::kCopy, &RenditionRequest::codec) > 0;
  }
};

// Refuses only what a Request cannot express; planning validates the rest.
absl::StatusOr<Request> ParseSpec(const transcode::v1::TranscodeSpec& spec,
                                  const std::string& output_name);

struct Limits {
  int max_picture_side = 8192;
  int max_tracks = 128;
  int max_renditions = 16;
};

inline bool HoldsCrop(Container container) {
  return IsQuickTimeFamily(container) || IsMatroskaFamily(container);
}

}  // namespace transcoded::plan
