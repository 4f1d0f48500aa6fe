#include "codec/self_test/nvenc_benchmark.h"

#include <chrono>

#include "codec/nvidia/nvidia_stages.h"
#include "codec/self_test/pattern.h"

namespace transcoded::self_test {

absl::StatusOr<NvencSpeed> MeasureNvenc(nvidia::CudaGpu& gpu, plan::VideoCodec codec,
                                        plan::Preset preset) {
  using Clock = std::chrono::steady_clock;
  constexpr plan::Size kFullHd{1920, 1080};
  constexpr int kDistinctFrames = 4;
  constexpr double kSeconds = 1;
  const auto seconds_since = [](Clock::time_point time) {
    return std::chrono::duration<double>(Clock::now() - time).count();
  };
  ASSIGN_OR_RETURN(const std::unique_ptr<nvidia::GpuQueue> gpu_queue, nvidia::GpuQueue::Open(gpu));
  ASSIGN_OR_RETURN(const std::vector<stage::Frame> frames,
                   PatternOnGpu(*gpu_queue, kFullHd, kFullHd, AV_PIX_FMT_NV12, 0, kDistinctFrames));
  RETURN_IF_ERROR(gpu_queue->WaitForAll());

  const Clock::time_point opening = Clock::now();
  const plan::EncoderSettings settings = SelfTestSettings(codec, preset, kFullHd);
  ASSIGN_OR_RETURN(const auto encoder, nvidia::OpenNvencEncoder(gpu, *gpu_queue, settings));
  NvencSpeed speed{.open_seconds = seconds_since(opening)};
  const media::PacketSink discard = [](media::PacketPtr /*packet*/) { return absl::OkStatus(); };
  const Clock::time_point began = Clock::now();
  for (; seconds_since(began) < kSeconds; ++speed.frames) {
    RETURN_IF_ERROR(
        encoder->Encode(frames[speed.frames % kDistinctFrames], {speed.frames}, discard));
  }
  RETURN_IF_ERROR(encoder->Flush(discard));
  speed.seconds = seconds_since(began);
  return speed;
}

}  // namespace transcoded::self_test
