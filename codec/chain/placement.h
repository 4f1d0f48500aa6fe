#pragma once

#include <vector>

namespace transcoded::nvidia {
class CudaGpu;
}  // namespace transcoded::nvidia

namespace transcoded::chain {

enum class EncoderKind { kSoftware, kNvenc, kCuda };

// Where a task's stages run. The GPUs are borrowed, and null on a CPU worker.
struct StagePlacement {
  nvidia::CudaGpu* decode_gpu = nullptr;
  nvidia::CudaGpu* encode_gpu = nullptr;
  // For two GPUs: the first can copy straight into the second.
  bool peer_access = false;
  bool use_nvdec = false;
  // One for each encoded rendition; missing entries mean software.
  std::vector<EncoderKind> encoders;
  // Of P1 to P7. A live task is given a lower one when it would not keep up.
  int slowest_nvenc_preset = 7;
  int cpu_threads = 1;
};

}  // namespace transcoded::chain
