#include "server/schedule/cost.h"

#include <algorithm>

namespace transcoded {
namespace {

// All speeds are 1080p frames a second on one engine or core. Those of encoders are by effort.
using ByEffort = std::array<double, 5>;
constexpr ByEffort kAdaH264 = {885, 647, 283, 240, 211};
constexpr ByEffort kX264 = {70, 20, 8, 5, 1.5};
constexpr double kJpeg = 100;
constexpr double kPng = 10;
constexpr double kSoftwareDecode = 150;
constexpr double kSoftwareScale = 250;

constexpr Seconds kCpuPerGpuFrame = 1.0 / 5500;  // Demuxing, driver calls and muxing.
constexpr Seconds kCpuPerAudioSecond = 0.01;
constexpr Seconds kCpuPerCopiedSecond = 0.001;

constexpr int64_t kConverterBytes = 8 << 20;
constexpr int64_t kSessionBytes = 32 << 20;
constexpr int kDecoderSurfaces = 20;
constexpr int kEncoderSurfaces = 32;

constexpr int kAda = 89;
constexpr int kHopper = 90;
constexpr int kBlackwell = 100;

double Pixels(const VideoStage& stage) { return 1.0 * stage.width * stage.height; }

double FullHdFrames(const VideoStage& stage) {
  return stage.frames * Pixels(stage) / (1920 * 1080);
}

int64_t SurfaceBytes(const VideoStage& stage) {
  return static_cast<int64_t>(Pixels(stage) * (stage.bit_depth > 8 ? 3 : 1.5));
}

double NvdecSpeed(const VideoStage& stage, const Card& card) {
  const bool hevc = stage.codec == "hevc";
  if (card.compute_capability >= kBlackwell) return hevc ? 1872 : 2172;
  if (card.compute_capability == kAda) return hevc ? 1641 : 903;
  return hevc ? 1350 : 750;
}

double NvencSpeed(const VideoStage& stage, const Card& card) {
  const bool recent = card.compute_capability >= kAda && card.compute_capability != kHopper;
  return kAdaH264.at(stage.effort) * (recent ? 1 : 0.85);
}

double SoftwareDecodeSpeed(const VideoStage& stage) {
  return kSoftwareDecode * (stage.codec == "hevc" || stage.codec == "av1" ? 0.6 : 1);
}

double SoftwareEncodeSpeed(const VideoStage& stage) {
  if (stage.codec == "mjpeg") return kJpeg;
  if (stage.codec == "png") return kPng;
  return kX264.at(stage.effort) * (stage.codec == "h264" ? 1 : 0.3);
}

}  // namespace

Cost EstimateCost(const Work& work, const Route& route, const Card& decoder, const Card& encoder) {
  Cost cost{.sessions = route.sessions()};
  if (encoder.memory_bytes > 0) cost.memory_bytes = kConverterBytes;
  Seconds& cpu = cost.seconds[kCores];
  cpu = work.duration * (kCpuPerCopiedSecond + work.audio_encodes * kCpuPerAudioSecond);

  const double source_frames = FullHdFrames(work.decode);
  if (route.nvdec) {
    cost.seconds[kNvdec] = source_frames / NvdecSpeed(work.decode, decoder);
    cost.memory_bytes += kSessionBytes + kDecoderSurfaces * SurfaceBytes(work.decode);
    cpu += work.decode.frames * kCpuPerGpuFrame;
  } else {
    cpu += source_frames / SoftwareDecodeSpeed(work.decode);
  }

  for (size_t i = 0; i < work.encodes.size(); ++i) {
    const VideoStage& stage = work.encodes[i];
    if (i < route.nvenc.size() && route.nvenc[i]) {
      cost.seconds[kNvenc] += FullHdFrames(stage) / NvencSpeed(stage, encoder);
      cost.memory_bytes += kSessionBytes + kEncoderSurfaces * SurfaceBytes(stage);
    } else {
      cpu += FullHdFrames(stage) / SoftwareEncodeSpeed(stage);
      if (encoder.memory_bytes == 0) cpu += source_frames / kSoftwareScale;
    }
  }
  return cost;
}

}  // namespace transcoded
