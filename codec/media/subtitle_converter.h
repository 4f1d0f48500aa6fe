#pragma once

#include <string>

#include "codec/media/ffmpeg.h"

namespace transcoded {

// Rewrites text subtitles in another text format. Used by one thread.
class SubtitleConverter {
 public:
  static absl::StatusOr<SubtitleConverter> Open(const AVStream& source, const std::string& encoder);

  const AVCodecContext& context() const { return *encoder_; }

  // The cue's text in the new format, with no times; null when it shows nothing. Fails with
  // kBadInput when the cue cannot be read.
  absl::StatusOr<PacketPtr> Convert(AVPacket& cue);

 private:
  CodecContextPtr decoder_;
  CodecContextPtr encoder_;
};

}  // namespace transcoded
