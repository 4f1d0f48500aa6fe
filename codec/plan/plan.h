#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "codec/plan/color.h"
#include "codec/plan/geometry.h"
#include "codec/plan/notes.h"
#include "codec/plan/request.h"
#include "codec/plan/source_info.h"
#include "codec/plan/tuning.h"

namespace transcoded::plan {

enum class Profile { kBaseline, kMain, kHigh, kMain10 };

struct RateControl {
  // The last takes its QP from the tuning.
  enum class Mode { kQuality, kVariable, kConstant, kConstantQp };
  Mode mode = Mode::kQuality;
  // The same look takes a different number in each encoder.
  int software_quality = 0;
  int nvenc_quality = 0;
  int64_t bitrate = 0;
  // Zero when there is no cap.
  int64_t max_bitrate = 0;
  int64_t buffer_bits = 0;
  // How full the buffer is taken to be at the first frame. Zero leaves it to the encoder.
  int64_t initial_buffer_bits = 0;
  bool operator==(const RateControl&) const = default;
};

// Everything that an encoder is opened with. Pictures are 4:2:0, unless `full_chroma`.
struct EncoderSettings {
  VideoCodec codec = VideoCodec::kH264;
  Profile profile = Profile::kHigh;
  // In tenths; zero leaves it to the encoder.
  int level = 0;
  Size size;
  AVRational pixel_aspect{1, 1};
  int bit_depth = 8;
  // Only for RGB: the pictures are 4:4:4.
  bool full_chroma = false;
  Color color;
  AVRational frame_rate{25, 1};
  AVRational time_base{1, 90000};
  Preset preset = Preset::kBalanced;
  RateControl rate;
  // The most frames from one keyframe to the next.
  int gop_frames = 250;
  // Keyframes come at planned times, and the encoder adds none.
  bool fixed_gop = false;
  // Live: no B-frames and no lookahead, unless the tuning names them.
  bool low_latency = false;
  // But a live stream that is cut into segments can spare NVENC this many frames for them.
  int spare_delay_frames = 0;
  bool global_header = true;
  Tuning tuning;
  bool operator==(const EncoderSettings&) const = default;
};

// Dolby Vision profile 8, as a container's configuration record describes it.
struct DolbyVisionRecord {
  int level = 0;
  // What the video is to a player without Dolby Vision: 1 for HDR10, 2 for SDR and 4 for HLG.
  int compatibility = 0;
};

// Asks for the cheapest quality that reaches a score.
struct QualityTarget {
  double vmaf = 0;
  // In a ladder: the variant that is the next larger rung of this codec.
  std::optional<size_t> rung_above;
  // Once one quality has been found for the whole video: the encodes that this took.
  int trials = 0;
};

struct RenditionPlan {
  Geometry geometry;
  EncoderSettings encoder;
  EncoderChoice choice = EncoderChoice::kAuto;
  std::string software_encoder;
  std::optional<QualityTarget> target;
  std::optional<Micros> keyframe_interval;
  // For a package's sprites: it takes only its first frame in each such interval.
  std::optional<Micros> sample_interval;
  // Each packet tells when the source showed its picture.
  bool tells_source_times = false;
  // Static metadata to carry; empty unless the output is HDR.
  HdrMetadata hdr;
  // Its packets are decoded again, and their VMAF is measured.
  bool scored = false;
  // The dynamic metadata that each frame keeps, if it has any.
  bool keeps_hdr10_plus = false;
  std::optional<DolbyVisionRecord> dolby_vision;
};

// One file of an output, or one media playlist of a package: a rendition with the output's audio.
struct VariantPlan {
  std::string file_name;
  // Unset when the video is copied, or there is none.
  std::optional<RenditionPlan> rendition;
  // In a package, what tells its files from the others'.
  std::string label;
  // The video's side data that goes along from the source.
  std::vector<AVPacketSideDataType> side_data;
};

// An HLS and DASH presentation. Each variant's file is its media playlist.
struct PackagePlan {
  // What the names of the segments and media playlists begin with.
  std::string prefix;
  std::string playlist;
  // Empty when there is none.
  std::string manifest;
  std::string poster;
  bool ts_segments = false;
  // A segment begins at the first keyframe of each such interval.
  Micros segment_duration{0};
  bool iframe_playlists = false;
  // Set when live: how much the playlists list.
  std::optional<Micros> window;
  // Set for low-latency HLS: how long the parts of a segment last, in whole frames.
  std::optional<Micros> part_duration;
};

inline std::string MediaPlaylistName(const std::string& stem) { return stem + "-list.m3u8"; }

// Of the `number`th audio or subtitle track in a package, from 1.
inline std::string TrackLabel(TrackKind kind, size_t number) {
  return (kind == TrackKind::kAudio ? "audio" : "text") + std::to_string(number);
}

// The subtitles that are drawn into the pictures.
struct BurnPlan {
  // Empty for a track of the main input.
  std::string input;
  int track = 0;
};

// In from zero, and out until `end`, each over `length`.
struct Fade {
  Micros length{0};
  Micros end{0};
};

// What is done to an output's pictures at each rendition's own size, in this order.
struct EffectsPlan {
  std::vector<Overlay> overlays;
  // That of the widest rendition.
  int full_width = 0;
  std::optional<BurnPlan> burn;
  // The time in the main input at which the output begins, unless it is made of pieces.
  Micros source_start{0};
  std::optional<Fade> fade;

  bool Any() const { return !overlays.empty() || burn || fade; }
};

// A stretch of an input, in an output that is joined from several.
struct Piece {
  // Empty for the main input.
  std::string input;
  // Where it begins: from its input's start, and in the output.
  Micros from{0};
  Micros at{0};
  Micros length{0};
  // With every colour tag filled in. Unset in an edit of sound alone.
  std::optional<VideoInfo> video;
};

// So many frames, each from the middle of an equal interval of the time from zero to `length`.
struct FrameSpread {
  int count = 0;
  Micros length{0};
};

struct VideoPlan {
  // With every colour tag filled in.
  VideoInfo source;
  // Some variant needs pictures.
  bool decoded = false;
  // When not empty, NVDEC must not be used, for this reason.
  std::string software_reason;
  DeinterlaceMode deinterlace = DeinterlaceMode::kFrame;
  // In pixels of the upright source.
  std::optional<Rect> crop;
  std::optional<AVRational> constant_rate;
  // When set, that rate follows from this.
  std::optional<FrameSpread> spread;
  // That rate is so far below the source's that it pays to skip pictures undecoded.
  bool can_skip_frames = false;
  // The unit of a file's decoded frames' timestamps, which is the same for all its outputs.
  AVRational decoded_time_base{1, 90000};
  // The output's nominal rate, and the unit of its timestamps.
  AVRational frame_rate{25, 1};
  AVRational time_base{1, 90000};
  EffectsPlan effects;
  // For clips by shot: what the detector is shown.
  std::optional<RenditionPlan> shot_thumbnails;
};

// What the video of an output of scores is compared with. The output's one rendition says how the
// video itself is brought to the size at which they meet.
struct ComparisonPlan {
  // The further input that is the reference.
  std::string input;
  VideoPlan video;
  RenditionPlan picture;
  // Of the reference and of the video, to find an offset between them.
  RenditionPlan thumbnails;
  RenditionPlan video_thumbnails;
};

// What is done to an audio track's level, in dB.
struct Gain {
  double gain = 0;
  // The level at which a limiter holds the peaks after that.
  std::optional<double> limit;
};

// Where a stretch of audio meets those that are encoded apart from it, in its own samples.
struct Seams {
  int64_t begin = 0;
  // Unset at the track's end.
  std::optional<int64_t> end;
};

// An audio or subtitle track that every variant gets.
struct TrackPlan {
  int track = 0;
  TrackKind kind = TrackKind::kAudio;
  // libavcodec's encoder; empty to copy.
  std::string encoder;
  int channels = 0;
  int sample_rate = 0;
  int64_t bitrate = 0;
  // When not empty: the input's tracks, from `track` on, whose channels are put side by side.
  std::vector<int> joined;
  // For a lossless encoder. Without speakers, they are the usual ones for so many channels.
  int sample_bits = 0;
  uint64_t speakers = 0;
  // Audio that starts late gets silence before it.
  bool from_zero = false;
  // Set for one segment of AAC, which is then filled with silence up to the plan's end.
  std::optional<Seams> seams;
  // In LUFS. The task that encodes the track measures it first, and so finds the gain.
  std::optional<double> loudness;
  std::optional<Gain> gain;
  std::optional<Fade> fade;
  // The further input that `track` belongs to; empty for the main input.
  std::string input;
  // Among pieces: it lies under them all, and is not cut with them.
  bool spans_pieces = false;
};

// Thumbnails on sheets. The last variant's file is their index.
struct SpritePlan {
  Micros interval{0};
  std::string sheet_pattern;
  int columns = 0;
  int rows = 0;
  int64_t first_sheet = 1;
};

inline constexpr int kMostChannels = 8;
// A worker's message holds about 200 KiB. A clip's times take up to 26 bytes of it, and a
// frame's 8.
inline constexpr int kMostClips = 5000;
inline constexpr int kMostListedFrames = 16'000;

// Exactly what each stage does for one output. All policy lives in the functions that make one.
struct Plan {
  // Which of the job's outputs it makes, or adds a poster to.
  size_t output = 0;
  Container container = Container::kMp4;
  bool live = false;
  // How much of the input's beginning is left out.
  Micros start_offset{0};
  // The time on the input's clock that becomes the output's zero.
  Micros origin{0};
  // The output is cut here.
  std::optional<Micros> end;
  std::optional<Micros> expected_duration;
  // In bytes; zero is no limit. The daemon finds the quality that keeps to it.
  int64_t max_size = 0;
  std::optional<VideoPlan> video;
  // The input's tracks that are attached files, and are kept.
  std::vector<int> attachments;
  // Likewise, its cover art.
  std::vector<int> covers;
  std::vector<VariantPlan> variants;
  std::vector<TrackPlan> tracks;
  std::optional<PackagePlan> package;
  // Makes the package's poster.
  std::optional<Request> poster;
  // For a still that is not the first picture: the request, which a pass of its own fulfils.
  std::optional<Request> chosen_still;
  // With any of these three, the one variant's name is a pattern.
  bool numbered_stills = false;
  std::optional<Micros> clip_duration;
  bool clip_by_shot = false;
  std::optional<SpritePlan> sprites;
  std::optional<ComparisonPlan> comparison;
  // When not empty, the output is these, and the plan's video describes them joined.
  std::vector<Piece> pieces;
  // Where sound from a further input is cut. Unset leaves that to the end of the main input.
  std::optional<Micros> picture_end;
  // On the output's clock.
  std::vector<Chapter> chapters;
  // The video and the subtitles are left out on request.
  bool audio_only = false;
  // In MP4 and MOV: the file's tags go by their names, and not in the few atoms that have their
  // own.
  bool named_tags = false;
  bool keep_metadata = false;
  // Why no output is to be made. The rest of the plan is then empty, but for the file's name.
  std::string skipped;
  // Of the output's first frame. Empty when there is none.
  std::string timecode;
  // Parts of the video can be made apart, and the result is as good as a whole run's.
  bool splittable = false;
  bool strict = false;
  Notes notes;

  bool IsClips() const { return clip_duration || clip_by_shot; }
  bool IsImages() const {
    return IsStills(container) || IsAnimation(container) || IsArray() || (sprites && !package);
  }
  bool IsArray() const { return container == Container::kNpy; }
  bool ListsFrameTimes() const { return IsArray() || (video && video->spread); }
  bool IsSingleStill() const { return IsStills(container) && !numbered_stills; }
};

// Pure. Refuses, with the reason, whatever cannot be done.
absl::StatusOr<Plan> MakePlan(const SourceInfo& source, const Request& request,
                              const Limits& limits);

// A plan for each request, in order, and then one for each package's poster. The splittable ones
// can share their parts.
absl::StatusOr<std::vector<Plan>> PlanJob(const SourceInfo& source,
                                          std::span<const Request> requests, const Limits& limits);

// What happens to each track, a line each.
std::vector<std::string> DescribePlan(const Plan& plan, const SourceInfo& source);

// FFmpeg's name for the codec.
const char* NameOf(VideoCodec codec);

}  // namespace transcoded::plan
