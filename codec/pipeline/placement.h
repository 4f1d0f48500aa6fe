#pragma once

#include <vector>

namespace transcoded {

class Gpu;

// Where a task's stages run. The GPUs are borrowed, and null on a CPU worker.
struct Placement {
  Gpu* decode_gpu = nullptr;
  Gpu* encode_gpu = nullptr;
  // For two GPUs: the first can copy straight into the second.
  bool peer_access = false;
  bool use_nvdec = false;
  // One for each encoded rendition; missing entries mean software.
  std::vector<bool> use_nvenc;
  int cpu_threads = 1;
};

}  // namespace transcoded
