#pragma once

#include <string>
#include <vector>

#include "codec/media/ffmpeg.h"

namespace transcoded::media {

// What a cue shows, as libavcodec's ASS events.
using CueLines = std::vector<std::string>;

// A text cue with U+FFFD in place of what is not UTF-8; null when it needs no repair.
absl::StatusOr<PacketPtr> RepairCueText(AVCodecID codec, const AVPacket& cue);

// The cue with WebVTT's "&#39;" and "&quot;" as characters, which libavcodec's decoder would leave.
absl::StatusOr<PacketPtr> ResolveCharacterReferences(AVCodecID codec, const AVPacket& cue);

// Rewrites text subtitles in another text format. Used by one thread.
class SubtitleConverter {
 public:
  static absl::StatusOr<SubtitleConverter> Open(const AVStream& source, const std::string& encoder);

  const AVCodecContext& context() const { return *encoder_; }

  // Both fail with kBadInput when the cue cannot be read.
  absl::StatusOr<CueLines> Decode(AVPacket& cue);
  // A cue in the new format, with no times; null when it shows nothing.
  absl::StatusOr<PacketPtr> Encode(CueLines lines);

 private:
  CodecContextPtr decoder_;
  CodecContextPtr encoder_;
};

}  // namespace transcoded::media
