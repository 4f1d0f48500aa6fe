#pragma once

// A decoder conceals the parts of a picture that it cannot read, and flags the frame. With frame
// threads, libavcodec may take the flags of a reordered picture while another thread is still
// decoding it. So the concealment is also taken from that thread's log. H.264 field pictures are
// not concealed, so their damage can still be missed.

#include "codec/media/ffmpeg.h"

namespace transcoded::software {

// Call before opening `decoder`. It takes over the `opaque_ref` of its frames.
void WatchForConcealment(AVCodecContext& decoder);

// For a frame that such a decoder has given.
bool IsDamaged(const AVFrame& frame);

}  // namespace transcoded::software
