// libcuda.so.1: allocating, copying and filling memory.

#include <algorithm>
#include <cstring>

#include "tests/sim_driver/cuda/driver.h"
#include "tests/sim_driver/cuda/memory.h"
#include "tests/sim_driver/cuda/stream.h"

namespace transcoded::sim {
namespace {

constexpr auto kUnifiedMemory = 4;  // CU_MEMORYTYPE_UNIFIED

// One end of a copy.
struct Side {
  uint64_t address = 0;
  bool on_device = false;
  size_t pitch = 0;
  std::shared_ptr<Context> owner;          // Only peer copies name it.
  std::shared_ptr<Allocation> allocation;  // Null for pageable host memory.
  Range range;

  uint8_t* Bytes(const Work& work, Access access) const {
    return allocation ? allocation->Touch(work, range, access)
                      : reinterpret_cast<uint8_t*>(address);
  }
};

struct Copy {
  Side to;
  Side from;
  size_t width = 0;
  size_t height = 1;
};

Side Host(const void* pointer) { return {.address = reinterpret_cast<uint64_t>(pointer)}; }
Side Device(CUdeviceptr pointer) { return {.address = pointer, .on_device = true}; }

CUresult Locate(const Context& context, const Copy& copy, Side& side) {
  if (copy.height > 1 && side.pitch < copy.width) return BadArgument("a pitch is under the width");
  side.range = {side.address, side.address + side.pitch * (copy.height - 1) + copy.width};
  if (!side.on_device) {
    if (IsDeviceAddress(side.address)) {
      return Refuse(kInvalidValue, context.gpu, "host_access", "a device pointer given as host");
    }
    if (side.address == 0) return BadArgument("a null host pointer");
    if (!Allocation::At(side.address)) return CUDA_SUCCESS;
  }
  side.allocation = FindDeviceMemory(side.owner ? *side.owner : context, side.range);
  return side.allocation ? CUDA_SUCCESS : kInvalidValue;
}

// A sample of the bytes that a copy reads from host memory.
uint64_t Fingerprint(const Copy& copy) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(copy.from.address);
  uint64_t hash = 0;
  for (size_t y = 0; y < copy.height; ++y) {
    for (size_t x = 0; x < copy.width; x += 61) hash = hash * 31 + bytes[y * copy.from.pitch + x];
  }
  return hash;
}

void CopyRows(const Copy& copy, uint8_t* to, const uint8_t* from) {
  for (size_t y = 0; y < copy.height; ++y) {
    std::memmove(to + y * copy.to.pitch, from + y * copy.from.pitch, copy.width);
  }
}

std::function<void(const Work&)> MakeCopyWork(const Copy& copy) {
  const Side& from = copy.from;
  if (!from.allocation) {
    // Pageable memory is staged before the call returns.
    const auto* bytes = reinterpret_cast<const uint8_t*>(from.address);
    std::vector<uint8_t> staged(bytes, bytes + (from.range.end - from.range.begin));
    return [copy, staged = std::move(staged)](const Work& work) {
      CopyRows(copy, copy.to.Bytes(work, Access::kWrite), staged.data());
    };
  }
  const uint64_t fingerprint = from.allocation->pinned() ? Fingerprint(copy) : 0;
  return [copy, fingerprint, writes = from.allocation->writes()](const Work& work) {
    const Allocation& source = *copy.from.allocation;
    if (source.pinned() && source.writes() == writes && Fingerprint(copy) != fingerprint) {
      Violation(work.context->gpu, "race", "the host changed pinned memory before it was copied");
    }
    const uint8_t* bytes = copy.from.Bytes(work, Access::kRead);
    CopyRows(copy, copy.to.Bytes(work, Access::kWrite), bytes);
  };
}

CUresult Enqueue(const std::shared_ptr<Context>& context, Copy copy, CUstream handle, bool wait) {
  const auto stream = FindStream(context, handle);
  if (!stream) return kInvalidHandle;
  if (copy.width == 0 || copy.height == 0) return CUDA_SUCCESS;
  SIM_TRY(Locate(*context, copy, copy.to));
  SIM_TRY(Locate(*context, copy, copy.from));
  const Marker done = stream->Enqueue(MakeCopyWork(copy));
  // Copies into pageable memory always block; those within the device never do.
  if (!copy.to.allocation || (wait && !(copy.to.on_device && copy.from.on_device))) done.Reach();
  return CUDA_SUCCESS;
}

CUresult CopyAsync(const char* name, const Copy& copy, CUstream stream) {
  return InContext(name,
                   [&](const auto& context) { return Enqueue(context, copy, stream, false); });
}

CUresult CopyNow(const char* name, const Copy& copy) {
  return InContext(name,
                   [&](const auto& context) { return Enqueue(context, copy, nullptr, true); });
}

Side Side2D(const CUmemorytype& type_field, const void* host, CUdeviceptr device, size_t x,
            size_t y, size_t pitch) {
  int type = 0;  // ffnvcodec's enum cannot hold every value.
  std::memcpy(&type, &type_field, sizeof type);
  Side side = type == CU_MEMORYTYPE_HOST ? Host(host) : Device(device);
  if (type == kUnifiedMemory) side.on_device = IsDeviceAddress(device);
  side.address += y * pitch + x;
  side.pitch = pitch;
  return side;
}

Copy Copy2D(const CUDA_MEMCPY2D& c) {
  return {Side2D(c.dstMemoryType, c.dstHost, c.dstDevice, c.dstXInBytes, c.dstY, c.dstPitch),
          Side2D(c.srcMemoryType, c.srcHost, c.srcDevice, c.srcXInBytes, c.srcY, c.srcPitch),
          c.WidthInBytes, c.Height};
}

CUresult Free(const std::shared_ptr<Context>& context, uint64_t address, bool pinned) {
  if (address == 0) return CUDA_SUCCESS;
  const auto allocation = Allocation::At(address);
  if (!allocation || allocation->range().begin != address || allocation->pinned() != pinned ||
      allocation->driver_owned) {
    return Refuse(kInvalidValue, context->gpu, "bad_address", "not the start of an allocation");
  }
  if (!pinned && !OwnerIsCurrent(*allocation)) return kInvalidValue;
  if (allocation->encoder_registrations > 0) {
    Violation(context->gpu, "resource_order", "freed while registered with an encoder");
  }
  // Freeing waits for the device, so work that is already queued still finds the memory.
  SynchronizeContext(*allocation->context);
  SynchronizeContext(*context);
  allocation->Free();
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

CUresult cuMemAlloc_v2(CUdeviceptr* pointer, size_t bytes) {
  return InContext("cuMemAlloc", [&](const auto& context) {
    if (bytes == 0) return BadArgument("an allocation of 0 bytes");
    const auto allocation = Allocation::OnDevice(context, bytes);
    if (!allocation) return kOutOfMemory;
    *pointer = allocation->range().begin;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAllocPitch_v2(CUdeviceptr* pointer, size_t* pitch, size_t width, size_t height,
                            unsigned /*element_bytes*/) {
  *pitch = AlignUp<size_t>(width, 512);
  return cuMemAlloc_v2(pointer, *pitch * height);
}

CUresult cuMemFree_v2(CUdeviceptr pointer) {
  return InContext("cuMemFree", [&](const auto& context) { return Free(context, pointer, false); });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return InContext("cuMemHostAlloc", [&](const auto& context) {
    if (bytes == 0) return BadArgument("an allocation of 0 bytes");
    const auto allocation = Allocation::Pinned(context, bytes);
    if (!allocation) return kOutOfMemory;
    *pointer = reinterpret_cast<void*>(allocation->range().begin);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAllocHost_v2(void** pointer, size_t bytes) {
  return cuMemHostAlloc(pointer, bytes, 0);
}

CUresult cuMemFreeHost(void* pointer) {
  return InContext("cuMemFreeHost", [&](const auto& context) {
    return Free(context, reinterpret_cast<uint64_t>(pointer), true);
  });
}

CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  return InContext("cuMemGetInfo", [&](const auto& context) {
    const int gpu = context->gpu;
    const int64_t used = Held(gpu, Asset::kMemoryBytes) + ForeignLoad(gpu).memory_bytes;
    *total = GetGpu(gpu).memory_bytes;
    *free = std::max<int64_t>(0, GetGpu(gpu).memory_bytes - used);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return CopyAsync("cuMemcpyHtoDAsync", {Device(to), Host(from), bytes}, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return CopyAsync("cuMemcpyDtoHAsync", {Host(to), Device(from), bytes}, stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return CopyAsync("cuMemcpyDtoDAsync", {Device(to), Device(from), bytes}, stream);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) {
  return CopyAsync("cuMemcpy2DAsync", Copy2D(*copy), stream);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return CopyNow("cuMemcpyHtoD", {Device(to), Host(from), bytes});
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return CopyNow("cuMemcpyDtoH", {Host(to), Device(from), bytes});
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return CopyNow("cuMemcpyDtoD", {Device(to), Device(from), bytes});
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* copy) { return CopyNow("cuMemcpy2D", Copy2D(*copy)); }

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream) {
  return InContext("cuMemcpyPeerAsync", [&](const auto& context) {
    Copy copy{Device(to), Device(from), bytes};
    Context* target = (copy.to.owner = Find<Context>(to_context)).get();
    Context* source = (copy.from.owner = Find<Context>(from_context)).get();
    if (target == nullptr || source == nullptr) return kInvalidContext;
    if (!std::exchange(source->logged_peer_copy, true)) {
      const bool direct =
          target->peers.contains(from_context) || source->peers.contains(to_context);
      LogEvent("peer_copy", target->gpu, {{"from", source->gpu}, {"direct", direct}});
    }
    return Enqueue(context, copy, stream, false);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream handle) {
  return InContext("cuMemsetD8Async", [&](const auto& context) {
    const auto stream = FindStream(context, handle);
    if (!stream) return kInvalidHandle;
    if (bytes == 0) return CUDA_SUCCESS;
    const Range range{to, to + bytes};
    const auto allocation = FindDeviceMemory(*context, range);
    if (!allocation) return kInvalidValue;
    stream->Enqueue([=](const Work& work) {
      std::memset(allocation->Touch(work, range, Access::kWrite), value, bytes);
    });
    return CUDA_SUCCESS;
  });
}

}  // extern "C"

}  // namespace transcoded::sim
