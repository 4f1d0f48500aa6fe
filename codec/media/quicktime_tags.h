#pragma once

#include <string>

#include "codec/media/byte_io.h"
#include "codec/media/container_headers.h"
#include "codec/media/ffmpeg.h"
#include "codec/plan/request.h"

namespace transcoded::media {

// Writes the tags of an MP4 or MOV that have no atom of their own, where phones put them: by name
// in moov/meta, and the location in udta. libavformat could write them by name only in a place that
// Apple's programs do not read, and only instead of the atoms and the cover art.
//
// So libavformat is given a filler of the same size, which is replaced in the finished file.
class QuickTimeTags {
 public:
  // Before the header is written: takes those tags from the muxer, and leaves the filler.
  absl::Status Reserve(plan::Container container, AVFormatContext& format);
  absl::Status Write(const HeaderReader& read, ByteSink& file) const;

 private:
  std::string location_box_;
  std::string meta_box_;
  // Empty when there is nothing to write.
  std::string filler_;
  bool is_mov_ = false;
};

}  // namespace transcoded::media
