#include "server/daemon/schedule/cost.h"

#include <algorithm>

namespace transcoded::schedule {
namespace {

// All speeds are 1080p frames a second on one engine or core. Those of encoders are by effort.
using ByEffort = std::array<double, 5>;
constexpr ByEffort kX264 = {70, 20, 8, 5, 1.5};
// From NVIDIA's application note, for Ada at P1, P3, P5 and P7: tuned for quality, and for latency.
using NvencSpeeds = std::array<std::array<double, 4>, 2>;
constexpr NvencSpeeds kNvencH264 = {{{885, 647, 283, 211}, {910, 652, 291, 247}}};
constexpr NvencSpeeds kNvencHevc = {{{1037, 706, 411, 181}, {1055, 494, 343, 343}}};
constexpr NvencSpeeds kNvencAv1 = {{{741, 549, 440, 323}, {1090, 774, 512, 356}}};
constexpr double kJpeg = 100;
constexpr double kJpegCodes = 500;  // All that a GPU leaves to the host.
constexpr double kPng = 10;
constexpr double kSoftwareDecode = 150;
constexpr double kSoftwareScale = 250;
constexpr double kSoftwareScore = 25;

// The CUDA encoder. Its speed is that of one multiprocessor, on a card that is kept full.
// An H100 reaches 1,700, but only with more encodes at once than that figure would admit.
constexpr double kCudaEncode = 2000.0 / 132;
// A frame takes a step for each column of macroblocks, and two for each row.
constexpr Seconds kCudaStep = 10e-6;
constexpr Seconds kCudaLowLatencyStep = 40e-6;
constexpr Seconds kCpuPerCudaFrame = 1.5e-3;  // Entropy coding, for 1080p.
constexpr int64_t kCudaEncoderBytes = 8 << 20;
constexpr double kCudaBytesPerPixel = 200;
constexpr double kCudaLowLatencyBytesPerPixel = 40;

constexpr Seconds kCpuPerGpuFrame = 1.0 / 5500;  // Demuxing, driver calls and muxing.
constexpr Seconds kCpuPerAudioSecond = 0.01;
constexpr Seconds kCpuPerCopiedSecond = 0.001;

constexpr int64_t kConverterBytes = 8 << 20;
constexpr int64_t kSessionBytes = 32 << 20;
constexpr double kJpegBytesPerPixel = 12;
constexpr int kDecoderSurfaces = 20;
// For each of our buffers the driver has an output and a copy of the input.
constexpr int kSurfacesPerEncoderBuffer = 2;
constexpr int kEncoderReferences = 6;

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

double NvencSpeed(const VideoStage& stage, int preset, const Card& card) {
  const bool recent = card.compute_capability >= kAda && card.compute_capability != kHopper;
  const auto& speeds = (stage.codec == "hevc"  ? kNvencHevc
                        : stage.codec == "av1" ? kNvencAv1
                                               : kNvencH264)[stage.nvenc_low_latency ? 1 : 0];
  // An even preset is taken to lie half-way between its neighbours.
  return (speeds.at((preset - 1) / 2) + speeds.at(preset / 2)) / 2 * (recent ? 1 : 0.85);
}

double SoftwareDecodeSpeed(const VideoStage& stage) {
  return kSoftwareDecode * (stage.codec == "hevc" || stage.codec == "av1" ? 0.6 : 1);
}

double SoftwareEncodeSpeed(const VideoStage& stage) {
  if (stage.codec == "mjpeg" || stage.codec == "rawvideo") return kJpeg;
  if (stage.codec == "png" || stage.codec == "gif" || stage.codec == "webp") return kPng;
  return kX264.at(stage.effort) * (stage.codec == "h264" ? 1 : 0.3);
}

// The kernels are left out: they take a fraction of the time that the two decodes do.
void AddScoring(const VideoStage& stage, const Route& route, const Card& decoder, Cost& cost) {
  if (route.nvdec) {
    cost.seconds[kNvdec] += FullHdFrames(stage) / NvdecSpeed(stage, decoder);
    cost.memory_bytes += kSessionBytes + kDecoderSurfaces * SurfaceBytes(stage);
    cost.seconds[kCores] += 2 * stage.frames * kCpuPerGpuFrame;
  } else {
    cost.seconds[kCores] += FullHdFrames(stage) / SoftwareDecodeSpeed(stage);
  }
  if (cost.memory_bytes > 0) {
    cost.memory_bytes += ScoringBytes(stage);
  } else {
    cost.seconds[kCores] += stage.frames * stage.scored_pixels / (1920 * 1080) / kSoftwareScore;
  }
}

}  // namespace

int64_t ScoringBytes(const VideoStage& stage) {
  constexpr double kWorkspaceBytesPerPixel = 18;
  // Each source frame waits for the encoder to give its packet.
  constexpr double kEncoderDelay = 80;
  // A comparison holds reference frames while it looks for the one that belongs to a frame.
  constexpr double kSearchedFrames = 24;
  const double waiting =
      std::min(stage.IsOnlyScored() ? kSearchedFrames : kEncoderDelay, stage.frames) + 4;
  return static_cast<int64_t>(
      stage.scored_pixels * (kWorkspaceBytesPerPixel + waiting * (stage.bit_depth > 8 ? 3 : 1.5)));
}

Seconds CudaEncodeTime(const VideoStage& stage, const Card& card) {
  const int steps = (stage.width + 15) / 16 + 2 * ((stage.height + 15) / 16);
  return std::max(stage.frames * steps * (stage.low_latency ? kCudaLowLatencyStep : kCudaStep),
                  FullHdFrames(stage) / (kCudaEncode * card.cuda_multiprocessors));
}

Cost EstimateCost(const Work& work, const Route& route, const Card& decoder, const Card& encoder) {
  Cost cost{.sessions = route.sessions()};
  if (encoder.memory_bytes > 0)
    cost.memory_bytes = kConverterBytes + work.held_frames * SurfaceBytes(work.decode);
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
    const EncoderKind kind = route.encoders[i];
    if (stage.scored_pixels > 0) AddScoring(stage, route, decoder, cost);
    if (stage.IsOnlyScored()) continue;
    if (kind == EncoderKind::kNvenc) {
      const int preset = std::min(stage.nvenc_preset, route.slowest_nvenc_preset);
      const Seconds seconds = FullHdFrames(stage) / NvencSpeed(stage, preset, encoder);
      cost.seconds[kNvenc] += seconds;
      cost.longest_session = std::max(cost.longest_session, seconds);
      const int surfaces = kSurfacesPerEncoderBuffer * stage.nvenc_buffers + kEncoderReferences;
      cost.memory_bytes += kSessionBytes + surfaces * SurfaceBytes(stage);
    } else if (kind == EncoderKind::kCuda && stage.IsJpeg()) {
      // It takes so little of the multiprocessors that it should never wait for them.
      cost.memory_bytes += static_cast<int64_t>(kJpegBytesPerPixel * Pixels(stage));
      cpu += FullHdFrames(stage) / kJpegCodes;
    } else if (kind == EncoderKind::kCuda) {
      cost.seconds[kCudaCores] += FullHdFrames(stage) / kCudaEncode;
      cost.longest_cuda_encode = std::max(cost.longest_cuda_encode, CudaEncodeTime(stage, encoder));
      const double per_pixel =
          stage.low_latency ? kCudaLowLatencyBytesPerPixel : kCudaBytesPerPixel;
      cost.memory_bytes += kCudaEncoderBytes + static_cast<int64_t>(per_pixel * Pixels(stage));
      cpu += FullHdFrames(stage) * kCpuPerCudaFrame;
    } else {
      cpu += FullHdFrames(stage) / SoftwareEncodeSpeed(stage);
      if (encoder.memory_bytes == 0) cpu += source_frames / kSoftwareScale;
    }
  }
  return cost;
}

bool RepaysGpuStart(const Work& work, double cores) {
  // Listing the cards, making a context and a decoder, and destroying them.
  constexpr Seconds kGpuStart = 1;
  // A short job is not split, and one task keeps only so many busy.
  constexpr double kMostCores = 6;
  if (NeedsGpuEncoder(work)) return true;
  if (work.decode.codec.empty()) return false;
  return EstimateCost(work, {}, {}, {}).seconds[kCores] > kGpuStart * std::min(cores, kMostCores);
}

}  // namespace transcoded::schedule
