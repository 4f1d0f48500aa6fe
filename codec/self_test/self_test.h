#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "codec/nvidia/features.h"

namespace transcoded::nvidia {
class CudaGpu;
}  // namespace transcoded::nvidia

namespace transcoded::nvidia {
class GpuQueue;
}  // namespace transcoded::nvidia

namespace transcoded::self_test {

// Sends known pictures through one feature of a card, as a job would, and checks what comes back.
struct FeatureTest {
  std::string feature;
  // Whether the card has the feature, and what it builds on is not switched off.
  std::function<bool(const nvidia::CudaGpu&)> applies;
  // NotFound says that no stream can be made to test with.
  std::function<absl::Status(nvidia::GpuQueue&)> run;
};

// Each comes after those that it builds on.
std::vector<FeatureTest> NvdecTests();
std::vector<FeatureTest> NvencTests();
std::vector<FeatureTest> CudaEncoderTests();

// Runs the test with its feature on, and leaves the GPU with `verdicts` and nothing pooled.
absl::Status RunFeatureTest(nvidia::CudaGpu& gpu, const FeatureTest& test,
                            const nvidia::Verdicts& verdicts);

absl::Status TestKernels(nvidia::CudaGpu& gpu);

// Whether a card that has failed works at all: the kernels, and plain H.264 on each engine. An
// encoder with no session free is passed over.
absl::Status QuickSelfTest(nvidia::CudaGpu& gpu, const nvidia::Verdicts& verdicts);

}  // namespace transcoded::self_test
