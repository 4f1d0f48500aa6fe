// libcuda.so.1: initialisation, devices and contexts.

#include <cstdio>
#include <cstring>

#include "tests/sim_driver/cuda/driver.h"
#include "tests/sim_driver/cuda/memory.h"
#include "tests/sim_driver/cuda/stream.h"

namespace transcoded::sim {
namespace {

CUresult CheckDevice(CUdevice device) {
  SIM_TRY(CheckInitialized());
  return device >= 0 && device < std::ssize(VisibleGpus()) ? CUDA_SUCCESS : kInvalidDevice;
}

template <typename Body>
CUresult OnDevice(const char* name, CUdevice device, Body body) {
  const CallScope call(name);
  SIM_TRY(CheckDevice(device));
  SIM_TRY(Admit(VisibleGpus()[device]));
  return body(VisibleGpus()[device]);
}

std::optional<int> Attribute(int gpu, int attribute) {
  const Card& card = GetGpu(gpu).card;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return card.compute_capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return card.compute_capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return card.multiprocessors;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
      return 1'800'000;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT:
      return 512;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT:
      return 32;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
      return gpu + 1;
    case CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT:
      return 2;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
      return 1;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
    case CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD:
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
      return 0;
    default:
      return std::nullopt;
  }
}

bool CanAccessPeer(int gpu, int peer) { return gpu != peer && GetSettings().peer_access; }

void DestroyContents(const std::shared_ptr<Context>& context) {
  SynchronizeContext(*context);
  std::map<std::string, int> leaks;
  for (const std::shared_ptr<Resource>& resource : AllResources()) {
    if (resource->context != context) continue;
    auto* allocation = dynamic_cast<Allocation*>(resource.get());
    if (resource != context->default_stream && !(allocation && allocation->driver_owned)) {
      ++leaks[resource->kind];
    }
    if (allocation != nullptr) allocation->Free();
    RemoveResource(*resource);
  }
  context->streams.clear();
  context->default_stream.reset();
  context->claim.reset();
  if (StickyError() != CUDA_SUCCESS) return;
  for (const auto& [kind, count] : leaks) {
    Violation(context->gpu, "leak", kind + " still alive: " + std::to_string(count));
  }
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned flags) {
  const CallScope call("cuInit");
  return flags == 0 ? Initialize() : BadArgument("flags must be 0");
}

CUresult cuDriverGetVersion(int* version) {
  *version = 13000;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  const CallScope call("cuDeviceGetCount");
  SIM_TRY(CheckInitialized());
  *count = VisibleGpus().size();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return OnDevice("cuDeviceGet", ordinal, [&](int) {
    *device = ordinal;
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
  return OnDevice("cuDeviceGetName", device, [&](int gpu) {
    std::snprintf(name, capacity, "%s", GetGpu(gpu).card.name);
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return OnDevice("cuDeviceGetUuid", device, [&](int gpu) {
    std::memcpy(uuid->bytes, GetGpu(gpu).uuid.data(), sizeof uuid->bytes);
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

CUresult cuDeviceGetAttribute(int* value, int attribute, CUdevice device) {
  return OnDevice("cuDeviceGetAttribute", device, [&](int gpu) {
    const std::optional<int> known = Attribute(gpu, attribute);
    if (!known) {
      return Refuse(kInvalidValue, gpu, "not_simulated", "attribute " + std::to_string(attribute));
    }
    *value = *known;
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  SIM_TRY(cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return OnDevice("cuDeviceTotalMem", device, [&](int gpu) {
    *bytes = GetGpu(gpu).memory_bytes;
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return OnDevice("cuDeviceCanAccessPeer", device, [&](int gpu) {
    SIM_TRY(CheckDevice(peer));
    *can = CanAccessPeer(gpu, VisibleGpus()[peer]);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxCreate_v2(CUcontext* handle, unsigned /*flags*/, CUdevice device) {
  return OnDevice("cuCtxCreate", device, [&](int gpu) {
    const DriverLock lock(DriverMutex());
    auto context = Create<Context>(nullptr);
    context->gpu = gpu;
    context->claim = Claim::Take(gpu, Asset::kContexts, 1);
    context->default_stream = Create<Stream>(context, /*blocking=*/true);
    context->streams = {context->default_stream};
    ContextStack().push_back(context);
    *handle = static_cast<CUcontext>(context->handle);
    LogEvent("context_create", gpu);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxDestroy_v2(CUcontext handle) {
  const CallScope call("cuCtxDestroy");
  SIM_TRY(CheckInitialized());
  const auto context = Find<Context>(handle);
  if (!context) return kInvalidContext;
  // A failed context can still be destroyed.
  if (const CUresult result = Admit(context->gpu); result != StickyError()) return result;
  const DriverLock lock(DriverMutex());
  DestroyContents(context);
  context->destroyed = true;
  RemoveResource(*context);
  if (!ContextStack().empty() && ContextStack().back() == context) ContextStack().pop_back();
  LogEvent("context_destroy", context->gpu);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext handle) {
  const CallScope call("cuCtxPushCurrent");
  SIM_TRY(CheckInitialized());
  auto context = Find<Context>(handle);
  if (!context) return kInvalidContext;
  ContextStack().push_back(std::move(context));
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext* handle) {
  const CallScope call("cuCtxPopCurrent");
  SIM_TRY(CheckInitialized());
  if (ContextStack().empty()) return CheckCurrentContext();
  if (handle != nullptr) *handle = static_cast<CUcontext>(ContextStack().back()->handle);
  ContextStack().pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  const CallScope call("cuCtxGetCurrent");
  SIM_TRY(CheckInitialized());
  const auto& stack = ContextStack();
  *handle = stack.empty() ? nullptr : static_cast<CUcontext>(stack.back()->handle);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return InContext("cuCtxGetDevice", [&](const auto& context) {
    for (*device = 0; VisibleGpus()[*device] != context->gpu;) ++*device;
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxSynchronize() {
  return InContext("cuCtxSynchronize", [](const auto& context) {
    SynchronizeContext(*context);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  return InContext("cuCtxEnablePeerAccess", [&](const auto& context) {
    if (flags != 0) return BadArgument("flags must be 0");
    const auto peer = Find<Context>(handle);
    if (!peer) return kInvalidContext;
    if (!CanAccessPeer(context->gpu, peer->gpu)) return kPeerAccessUnsupported;
    return context->peers.insert(handle).second ? CUDA_SUCCESS : kPeerAccessAlreadyEnabled;
  });
}

}  // extern "C"

}  // namespace transcoded::sim
