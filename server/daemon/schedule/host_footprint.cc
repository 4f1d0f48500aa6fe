#include "server/daemon/schedule/host_footprint.h"

#include <algorithm>
#include <array>

#include "server/daemon/schedule/cost.h"

namespace transcoded::schedule {
namespace {

// What a codec holds on the host, in pictures of its own size and format.
struct CodecMemory {
  std::array<double, 5> by_effort;  // Once its lookahead and its references have filled.
  double per_thread;
  double when_empty;
  double per_frame;  // While they fill.
};
constexpr CodecMemory kX264Memory{{8, 58, 125, 150, 265}, 9, 16, 3.5};
constexpr CodecMemory kX265Memory{{72, 102, 120, 135, 220}, 2.5, 60, 3.5};
constexpr CodecMemory kSvtAv1Memory{{105, 105, 120, 190, 255}, 10, 50, 3.5};
// The pinned buffers in which its coefficients come back.
constexpr CodecMemory kCudaEncoderMemory{{16, 16, 16, 16, 16}, 0, 16, 0};
constexpr CodecMemory kStillMemory{{4, 4, 4, 4, 4}, 1, 4, 1};
constexpr CodecMemory kDecoderMemory{{14, 14, 14, 14, 14}, 2.5, 3, 1.5};

constexpr int64_t kTaskBytes = 16 << 20;     // Packets, indexes and audio.
constexpr int64_t kPaletteBytes = 64 << 20;  // The frames that wait for a GIF's palette.
// Each thread that scores has a workspace and a pair of frames.
constexpr double kScoringBytesPerPixel = 21;
// On their way to or from the GPU, or through the scaler.
constexpr int kPicturesInTransit = 3;

double PictureBytes(const VideoStage& stage) {
  const double planes = stage.chroma == 420 ? 1.5 : stage.chroma == 422 ? 2 : 3;
  return planes * stage.width * stage.height * (stage.bit_depth > 8 ? 2 : 1);
}

const CodecMemory& EncoderMemory(const std::string& codec) {
  if (codec == "h264" || codec == "vp9") return kX264Memory;
  if (codec == "hevc") return kX265Memory;
  return codec == "av1" ? kSvtAv1Memory : kStillMemory;
}

void AddStage(const VideoStage& stage, const CodecMemory& memory, HostFootprint& footprint) {
  // With low latency, no preset looks ahead.
  const double full = memory.by_effort.at(stage.nvenc_low_latency ? 0 : stage.effort);
  const double filled = std::min(1.0, (memory.when_empty + memory.per_frame * stage.frames) / full);
  footprint.bytes +=
      static_cast<int64_t>((filled * full + kPicturesInTransit) * PictureBytes(stage));
  footprint.bytes_per_thread +=
      static_cast<int64_t>(filled * memory.per_thread * PictureBytes(stage));
}

}  // namespace

HostFootprint EstimateFootprint(const Work& work, const Route& route) {
  if (work.decode.codec.empty()) return {};
  HostFootprint footprint{kTaskBytes};
  if (!route.nvdec) {
    AddStage(work.decode, kDecoderMemory, footprint);
    footprint.bytes += static_cast<int64_t>(work.held_frames * PictureBytes(work.decode));
  }
  for (size_t i = 0; i < work.encodes.size(); ++i) {
    const EncoderKind kind = route.encoders[i];
    if (work.encodes[i].scored_pixels > 0 && !route.nvdec) {
      AddStage(work.encodes[i], kDecoderMemory, footprint);
      footprint.bytes += ScoringBytes(work.encodes[i]);
      footprint.bytes_per_thread +=
          static_cast<int64_t>(kScoringBytesPerPixel * work.encodes[i].scored_pixels);
    }
    if (kind == EncoderKind::kCuda) {
      AddStage(work.encodes[i], work.encodes[i].IsJpeg() ? kStillMemory : kCudaEncoderMemory,
               footprint);
    }
    if (kind != EncoderKind::kSoftware) continue;
    AddStage(work.encodes[i], EncoderMemory(work.encodes[i].codec), footprint);
    if (work.encodes[i].codec == "gif") footprint.bytes += kPaletteBytes;
  }
  return footprint;
}

}  // namespace transcoded::schedule
