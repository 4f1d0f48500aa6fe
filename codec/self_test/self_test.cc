#include "codec/self_test/self_test.h"

#include "codec/self_test/pattern.h"

namespace transcoded::self_test {
namespace {

absl::Status ScalePattern(nvidia::GpuQueue& gpu_queue) {
  constexpr plan::Size kScaled{192, 128};
  constexpr int kScaledFrames = 4;
  constexpr double kScalingError = 2;
  ASSIGN_OR_RETURN(
      const std::vector<stage::Frame> scaled,
      PatternOnGpu(gpu_queue, kPatternSize, kScaled, AV_PIX_FMT_NV12, 0, kScaledFrames));
  for (int number = 0; number < kScaledFrames; ++number) {
    ASSIGN_OR_RETURN(const stage::Frame expected, DrawPattern(AV_PIX_FMT_YUV420P, kScaled, number));
    RETURN_IF_ERROR(
        CheckPicture(gpu_queue, scaled[number], expected, kScalingError, "the kernels"));
  }
  return absl::OkStatus();
}

absl::Status RunOnNewQueue(nvidia::CudaGpu& gpu,
                           const std::function<absl::Status(nvidia::GpuQueue&)>& run) {
  absl::StatusOr<std::unique_ptr<nvidia::GpuQueue>> gpu_queue = nvidia::GpuQueue::Open(gpu);
  absl::Status result = gpu_queue.ok() ? run(**gpu_queue) : gpu_queue.status();
  if (gpu_queue.ok()) gpu_queue->reset();
  // No job will want sessions of this size.
  gpu.ReleaseIdle({});
  return result;
}

}  // namespace

absl::Status RunFeatureTest(nvidia::CudaGpu& gpu, const FeatureTest& test,
                            const nvidia::Verdicts& verdicts) {
  nvidia::Verdicts hopeful = verdicts;
  hopeful[test.feature] = true;
  gpu.SetVerdicts(hopeful);
  absl::Status result = RunOnNewQueue(gpu, test.run);
  gpu.SetVerdicts(verdicts);
  return result;
}

absl::Status TestKernels(nvidia::CudaGpu& gpu) { return RunOnNewQueue(gpu, ScalePattern); }

absl::Status QuickSelfTest(nvidia::CudaGpu& gpu, const nvidia::Verdicts& verdicts) {
  RETURN_IF_ERROR(TestKernels(gpu));
  for (const FeatureTest& test : {NvdecTests().front(), NvencTests().front()}) {
    if (!test.applies(gpu)) continue;
    const absl::Status result = RunFeatureTest(gpu, test, verdicts);
    if (!Is(result, kNoEncoderSession)) RETURN_IF_ERROR(result);
  }
  return absl::OkStatus();
}

}  // namespace transcoded::self_test
