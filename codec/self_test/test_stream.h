#pragma once

#include <functional>
#include <string>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/plan/geometry.h"

namespace transcoded::self_test {

// How one of libavcodec's encoders is to make a stream.
struct StreamRecipe {
  std::string encoder = "libx264";
  // The encoder's, as key=value, separated by spaces.
  std::string options;
  plan::Size size{320, 180};
  AVPixelFormat format = AV_PIX_FMT_YUV420P;
  int frames = 12;
  // Without it libvpx hides no frames.
  bool two_passes = false;
  bool global_header = false;
};

// At 25 frames a second.
struct TestStream {
  static constexpr AVRational kTimeBase{1, 25};

  media::ParametersPtr parameters;
  std::vector<media::PacketPtr> packets;
};

// `draw` gives each frame by its number, which is also its time. Unimplemented when FFmpeg lacks
// the encoder.
absl::StatusOr<TestStream> MakeTestStream(
    const StreamRecipe& recipe, const std::function<absl::StatusOr<media::AvFramePtr>(int)>& draw);

// Makes a VP8 frame a reference that is never shown, as an encoder's look into the future is.
absl::Status HideVp8Frame(AVPacket& packet);

// A packet of VP9's profile 0 that shows the picture in a reference slot again.
absl::StatusOr<media::PacketPtr> Vp9ShowExistingFrame(int slot, int64_t time);

}  // namespace transcoded::self_test
