// libnvidia-ml.so.1. The declarations are written out because nvml.h comes with the CUDA toolkit.

#include <algorithm>
#include <atomic>
#include <cstring>

#include "tests/sim_driver/machine/event_log.h"
#include "tests/sim_driver/machine/faults.h"
#include "tests/sim_driver/machine/ledger.h"
#include "tests/sim_driver/machine/settings.h"

namespace transcoded::sim {
namespace {

constexpr int kSuccess = 0;
constexpr int kUninitialized = 1;
constexpr int kInvalidArgument = 2;
constexpr int kNotFound = 6;
constexpr int kInsufficientSize = 7;
constexpr int kDriverNotLoaded = 9;
constexpr int kGpuIsLost = 15;
constexpr int kUnknown = 999;
constexpr unsigned kSamplingPeriodUs = 200'000;

std::atomic<int> initializations = 0;

int Admit(int gpu) {
  const Injection injection = Inject(gpu);
  if (injection.kind == Injection::kNone) return kSuccess;
  if (injection.kind == Injection::kLost) return gpu == kNoGpu ? kSuccess : kGpuIsLost;
  return injection.kind == Injection::kError ? injection.code : kUnknown;
}

int NotInitialized() {
  return Refuse(kUninitialized, kNoGpu, "not_initialized", "nvmlInit has not been called");
}

// A device handle points at its Gpu.
template <typename Body>
int OnDevice(const char* name, const Gpu* device, Body body) {
  const CallScope call(name);
  if (initializations <= 0) return NotInitialized();
  for (int gpu = 0; gpu < std::ssize(GetSettings().gpus); ++gpu) {
    if (&GetGpu(gpu) != device) continue;
    const int result = Admit(gpu);
    return result != kSuccess ? result : body(gpu);
  }
  return Refuse(kInvalidArgument, kNoGpu, "invalid_handle", "not an NVML device");
}

int CopyText(const char* text, char* out, unsigned capacity) {
  if (std::strlen(text) >= capacity) return kInsufficientSize;
  std::memcpy(out, text, std::strlen(text) + 1);
  return kSuccess;
}

int GiveHandle(const char* name, const Gpu& gpu, const Gpu** out) {
  return OnDevice(name, &gpu, [&](int) {
    *out = &gpu;
    return kSuccess;
  });
}

}  // namespace

extern "C" {

int nvmlInit_v2() {
  const CallScope call("nvmlInit");
  if (GetSettings().gpus.empty()) return kDriverNotLoaded;
  const int result = Admit(kNoGpu);
  if (result == kSuccess) ++initializations;
  return result;
}

int nvmlShutdown() {
  const CallScope call("nvmlShutdown");
  if (initializations <= 0) return NotInitialized();
  --initializations;
  return kSuccess;
}

const char* nvmlErrorString(int result) {
  if (result == kSuccess) return "Success";
  return result == kGpuIsLost ? "GPU is lost" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  const CallScope call("nvmlDeviceGetCount");
  if (initializations <= 0) return NotInitialized();
  *count = GetSettings().gpus.size();
  return kSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const Gpu** device) {
  const Settings& settings = GetSettings();
  if (index >= settings.gpus.size()) return kInvalidArgument;
  if (settings.nvml_reversed) index = settings.gpus.size() - 1 - index;
  return GiveHandle("nvmlDeviceGetHandleByIndex", settings.gpus[index], device);
}

int nvmlDeviceGetHandleByUUID(const char* uuid, const Gpu** device) {
  for (const Gpu& gpu : GetSettings().gpus) {
    if (gpu.uuid_text == uuid) return GiveHandle("nvmlDeviceGetHandleByUUID", gpu, device);
  }
  return kNotFound;
}

int nvmlDeviceGetUUID(const Gpu* device, char* uuid, unsigned capacity) {
  return OnDevice("nvmlDeviceGetUUID", device,
                  [&](int) { return CopyText(device->uuid_text.c_str(), uuid, capacity); });
}

int nvmlDeviceGetName(const Gpu* device, char* name, unsigned capacity) {
  return OnDevice("nvmlDeviceGetName", device,
                  [&](int) { return CopyText(device->card.name, name, capacity); });
}

struct NvmlMemory {
  int64_t total;
  int64_t free;
  int64_t used;
};

int nvmlDeviceGetMemoryInfo(const Gpu* device, NvmlMemory* memory) {
  return OnDevice("nvmlDeviceGetMemoryInfo", device, [&](int gpu) {
    const int64_t total = device->memory_bytes;
    const int64_t used =
        std::min(total, Held(gpu, Asset::kMemoryBytes) + ForeignLoad(gpu).memory_bytes);
    *memory = {total, total - used, used};
    return kSuccess;
  });
}

int nvmlDeviceGetDecoderUtilization(const Gpu* device, unsigned* percent, unsigned* period_us) {
  return OnDevice("nvmlDeviceGetDecoderUtilization", device, [&](int gpu) {
    *percent =
        std::min(100, ForeignLoad(gpu).decoder_percent + BusyEnginePercent(gpu, Engine::kDecoder));
    *period_us = kSamplingPeriodUs;
    return kSuccess;
  });
}

int nvmlDeviceGetEncoderUtilization(const Gpu* device, unsigned* percent, unsigned* period_us) {
  return OnDevice("nvmlDeviceGetEncoderUtilization", device, [&](int gpu) {
    *percent =
        std::min(100, ForeignLoad(gpu).encoder_percent + BusyEnginePercent(gpu, Engine::kEncoder));
    *period_us = kSamplingPeriodUs;
    return kSuccess;
  });
}

int nvmlDeviceGetEncoderStats(const Gpu* device, unsigned* sessions, unsigned* average_fps,
                              unsigned* average_latency_us) {
  return OnDevice("nvmlDeviceGetEncoderStats", device, [&](int gpu) {
    *sessions = Held(gpu, Asset::kEncoders) + ForeignLoad(gpu).sessions;
    *average_fps = 0;
    *average_latency_us = 0;
    return kSuccess;
  });
}

}  // extern "C"

}  // namespace transcoded::sim
