#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "codec/plan/color.h"
#include "codec/plan/geometry.h"
#include "codec/plan/units.h"

extern "C" {
#include <libavcodec/packet.h>
}

namespace transcoded::plan {

enum class TrackKind { kVideo, kAudio, kSubtitle, kCoverArt, kData };

// Only a transport stream has tracks that are not its own.
enum class TrackRole {
  kOwn,
  kOtherProgram,
  // It may take an own track's place, when the programme's table changes.
  kStandby,
};

// What MP4 and MOV can say of a track, beyond what other containers can.
struct TrackStructure {
  // Its edit list has several edits that play.
  bool several_edits = false;
  // It has edits that libavformat does not follow: a change of speed, or edits within fragments.
  bool unfollowed_edits = false;
  bool several_descriptions = false;
  // Those are of different codecs.
  bool several_codecs = false;
};

// How a container marks a picture as 360-degree, or as two views.
enum class Marking {
  kNone,
  // MP4 and Matroska can both say it.
  kCommon,
  kRare,
};

// What a video has beyond one flat, opaque picture.
struct PictureExtras {
  Marking projection = Marking::kNone;
  Marking stereo = Marking::kNone;
  // A second view that only the bitstream tells of, so that only a copy keeps it.
  bool stereo_in_bitstream = false;
  bool transparency = false;
  bool dolby_vision_record = false;
  // A crop, and a size on screen that may or may not include what it hides.
  bool guessed_aspect = false;
};

// Codecs, profiles and formats go by FFmpeg's names.
struct TrackInfo {
  TrackKind kind = TrackKind::kData;
  std::string codec;
  std::string language;
  bool decodable = false;
  // The codec's configuration is in the container's header, not only in its packets.
  bool has_header = false;
  bool is_text = false;
  // MP4's ipcm or fpcm.
  bool is_iso_pcm = false;
  // Kinds of data track: a file in Matroska, such as a subtitle's font; and MP4's chapter titles.
  bool is_attachment = false;
  bool lists_chapters = false;
  bool is_timecode = false;
  int channels = 0;
  int sample_rate = 0;
  // Zero for a lossy codec.
  int sample_bits = 0;
  // The loudspeakers, as libav's mask. Zero when it does not say.
  uint64_t speakers = 0;
  bool is_ambisonic = false;
  TrackRole role = TrackRole::kOwn;
  // In a transport stream, the programme that lists it.
  int program = 0;
  TrackStructure structure;
  // Where the header says that it ends, on the input's clock. Only MP4 and MOV say that reliably.
  // Elsewhere it may be measured, for a job that needs it.
  std::optional<Micros> end;
  // Its AV_DISPOSITION flags, and the names of its tags.
  int flags = 0;
  std::vector<std::string> tags;
  // The side data of which no other field tells.
  std::vector<AVPacketSideDataType> side_data;
};

// A video as its first picture shows it.
struct VideoInfo {
  int track = 0;
  std::string codec;
  std::string profile;
  std::string software_decoder;
  std::string pixel_format;
  int bit_depth = 8;
  // 420, 422 or 444; 0 for anything else.
  int chroma = 420;
  Shape shape;
  // The part of the picture to show, where the container hides a border.
  std::optional<Rect> aperture;
  // This build's FFmpeg can write that into a copy.
  bool aperture_can_be_copied = false;
  // The container gives the pixels' shape, overruling the pictures.
  bool container_sets_aspect = false;
  Orientation orientation;
  // The orientation is in a message among the pictures, not in the container.
  bool turned_by_bitstream = false;
  Color color;
  HdrMetadata hdr;
  bool has_hdr10_plus = false;
  bool has_dolby_vision = false;
  // That is profile 8, and each frame's metadata stands alone.
  bool dolby_vision_is_portable = false;
  PictureExtras extras;
  // Dolby Vision profile 5: no base layer that other players can show.
  bool needs_dolby_vision = false;
  // Known only where the headers say so; each frame's own flag decides what happens to it.
  bool interlaced = false;
  // Set when the video is interlaced, and only its container can say so.
  std::optional<bool> container_says_top_field_first;
  // Each coded picture is one field. The shape and the frame rate are those of the frames.
  bool coded_as_fields = false;
  bool has_timestamps = true;
  AVRational frame_rate{25, 1};
  AVRational time_base{1, 90000};

  // Upright, and without a hidden border.
  Size ShownSize() const { return orientation.Turn(aperture ? aperture->size() : shape.size); }
};

struct Chapter {
  TimeRange time;
  std::string title;
};

// The facts about an input that planning needs.
struct SourceInfo {
  // Empty for the main input.
  std::string name;
  std::string container;
  // The time of the earliest picture or audio, on the input's own clock.
  Micros start{0};
  std::optional<Micros> duration;
  std::vector<TrackInfo> tracks;
  std::optional<VideoInfo> video;
  // On the input's own clock.
  std::vector<Chapter> chapters;
  // The names of the file's tags.
  std::vector<std::string> tags;
  // Of the first frame, as "01:02:03:04". Empty when there is none.
  std::string timecode;

  // Only for an input that pieces are taken from: what its video covers, or else its sound, counted
  // from `start`.
  TimeRange span;
  // Only for a job that spreads frames over the video: where its packets show that it ends, or that
  // it has outlasted the job. On the input's own clock, with any leaps taken out.
  std::optional<Micros> video_end;
  // Only for a subtitle file.
  Micros first_cue{0};
  // Only for a job that copies pieces: the keyframes that bound each, and a text that is the same
  // for inputs whose video can be joined.
  std::vector<TimeRange> keyframe_cuts;
  std::string video_setup;
  // The job's further inputs, other than images.
  std::vector<SourceInfo> further;

  // This one for an empty name. Every other name that a request uses is among `further`.
  const SourceInfo& Input(const std::string& input) const {
    const auto found = std::ranges::find(further, input, &SourceInfo::name);
    return found != further.end() ? *found : *this;
  }
};

}  // namespace transcoded::plan
