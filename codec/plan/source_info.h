#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codec/plan/color.h"
#include "codec/plan/geometry.h"
#include "codec/plan/units.h"

namespace transcoded {

enum class TrackKind { kVideo, kAudio, kSubtitle, kCoverArt, kData };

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
  int channels = 0;
  int sample_rate = 0;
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
  bool has_dynamic_hdr = false;
  // Dolby Vision profile 5: no base layer that other players can show.
  bool needs_dolby_vision = false;
  // Known only where the headers say so; each frame's own flag decides what happens to it.
  bool interlaced = false;
  bool has_timestamps = true;
  AVRational frame_rate{25, 1};
  AVRational time_base{1, 90000};

  // Upright, and without a hidden border.
  Size ShownSize() const { return orientation.Turn(aperture ? aperture->size() : shape.size); }
};

// The facts about an input that planning needs.
struct SourceInfo {
  std::string container;
  // The time of the earliest picture or sound, on the input's own clock.
  Micros start{0};
  std::optional<Micros> duration;
  std::vector<TrackInfo> tracks;
  std::optional<VideoInfo> video;
  int chapter_count = 0;
  bool has_location = false;
};

}  // namespace transcoded
