#pragma once

#include <cstdint>
#include <optional>

#include "codec/media/ffmpeg.h"
#include "codec/media/splice_cue.h"

namespace transcoded::media {

// What an SCTE-35 splice_info_section says.
struct SpliceMessage {
  // Without its time.
  SpliceCue cue;
  // On the transport stream's 33-bit clock. Unset is at once.
  std::optional<int64_t> pts;
  // It withdraws the event with that ID.
  bool cancels = false;
  // The break ends after its duration, with no further message.
  bool returns_by_itself = false;
};

// Unset for anything but a splice_insert or a time_signal that can be read.
std::optional<SpliceMessage> ReadSpliceMessage(Bytes section);

}  // namespace transcoded::media
