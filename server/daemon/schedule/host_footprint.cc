#include "server/daemon/schedule/host_footprint.h"

#include <algorithm>
#include <array>

namespace transcoded {
namespace {

// What a software codec holds, in pictures of its own size and format.
struct Appetite {
  std::array<double, 5> by_effort;  // Once its lookahead and its references have filled.
  double per_thread;
  double when_empty;
  double per_frame;  // While they fill.
};
constexpr Appetite kX264Appetite{{8, 58, 125, 150, 265}, 9, 16, 3.5};
constexpr Appetite kX265Appetite{{72, 102, 120, 135, 220}, 2.5, 60, 3.5};
constexpr Appetite kSvtAv1Appetite{{105, 105, 120, 190, 255}, 10, 50, 3.5};
constexpr Appetite kStillAppetite{{4, 4, 4, 4, 4}, 1, 4, 1};
constexpr Appetite kDecoderAppetite{{14, 14, 14, 14, 14}, 2.5, 3, 1.5};

constexpr int64_t kTaskBytes = 16 << 20;  // Packets, indexes and sound.
// On their way to or from the GPU, or through the scaler.
constexpr int kPicturesInTransit = 3;

double PictureBytes(const VideoStage& stage) {
  const double planes = stage.chroma == 420 ? 1.5 : stage.chroma == 422 ? 2 : 3;
  return planes * stage.width * stage.height * (stage.bit_depth > 8 ? 2 : 1);
}

const Appetite& EncoderAppetite(const std::string& codec) {
  if (codec == "h264") return kX264Appetite;
  if (codec == "hevc") return kX265Appetite;
  return codec == "av1" ? kSvtAv1Appetite : kStillAppetite;
}

void AddStage(const VideoStage& stage, const Appetite& appetite, HostFootprint& footprint) {
  // With low latency, no preset looks ahead.
  const double full = appetite.by_effort.at(stage.nvenc_low_latency ? 0 : stage.effort);
  const double filled =
      std::min(1.0, (appetite.when_empty + appetite.per_frame * stage.frames) / full);
  footprint.bytes +=
      static_cast<int64_t>((filled * full + kPicturesInTransit) * PictureBytes(stage));
  footprint.bytes_per_thread +=
      static_cast<int64_t>(filled * appetite.per_thread * PictureBytes(stage));
}

}  // namespace

HostFootprint EstimateFootprint(const Work& work, const Route& route) {
  if (work.decode.codec.empty()) return {};
  HostFootprint footprint{kTaskBytes};
  if (!route.nvdec) AddStage(work.decode, kDecoderAppetite, footprint);
  for (size_t i = 0; i < work.encodes.size(); ++i) {
    if (i < route.nvenc.size() && route.nvenc[i]) continue;
    AddStage(work.encodes[i], EncoderAppetite(work.encodes[i].codec), footprint);
  }
  return footprint;
}

}  // namespace transcoded
