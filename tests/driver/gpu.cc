#include "tests/driver/gpu.h"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include "tests/sim_driver/host_kernels.h"

namespace transcoded::driver_test {
namespace {

struct AddParameters {
  uint64_t bytes;
  uint64_t addend;
};

constexpr char kAddPtx[] = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry test_add(.param .align 8 .b8 p[16]) {
  .reg .b32 %r<7>;
  .reg .b64 %rd<5>;
  ld.param.u64 %rd1, [p];
  ld.param.u32 %r1, [p+8];
  mov.u32 %r2, %ctaid.x;
  mov.u32 %r3, %ntid.x;
  mov.u32 %r4, %tid.x;
  mad.lo.u32 %r5, %r2, %r3, %r4;
  cvt.u64.u32 %rd2, %r5;
  cvta.to.global.u64 %rd3, %rd1;
  add.u64 %rd4, %rd3, %rd2;
  ld.global.u8 %r6, [%rd4];
  add.u32 %r6, %r6, %r1;
  st.global.u8 [%rd4], %r6;
  ret;
}
)";

void AddOnHost(const void* raw, sim::Dim3 grid, sim::Dim3 block, sim::KernelMemory& memory) {
  const auto& parameters = *static_cast<const AddParameters*>(raw);
  const size_t count = grid.x * block.x;
  uint8_t* bytes = memory.Resolve(parameters.bytes, count, sim::Access::kWrite);
  for (size_t i = 0; bytes != nullptr && i < count; ++i) bytes[i] += parameters.addend;
}

}  // namespace

void* FindSymbol(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW);
  return handle != nullptr ? dlsym(handle, name) : nullptr;
}

bool CheckResult(int result, const char* expression, const char* file, int line) {
  if (result != 0) ADD_FAILURE_AT(file, line) << expression << " returned " << result;
  return result == 0;
}

Gpu::Gpu(int ordinal) {
  CUdevice device = 0;
  EXPECT_DRIVER_OK(cuInit(0));
  EXPECT_DRIVER_OK(cuDeviceGet(&device, ordinal));
  EXPECT_DRIVER_OK(cuCtxCreate(&context, CU_CTX_SCHED_BLOCKING_SYNC, device));
  EXPECT_DRIVER_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
}

Gpu::~Gpu() {
  EXPECT_DRIVER_OK(cuStreamDestroy(stream));
  EXPECT_DRIVER_OK(cuCtxDestroy(context));
}

Current::Current(CUcontext context) { EXPECT_DRIVER_OK(cuCtxPushCurrent(context)); }
Current::~Current() {
  CUcontext popped = nullptr;
  EXPECT_DRIVER_OK(cuCtxPopCurrent(&popped));
}

OwnedStream::OwnedStream() { EXPECT_DRIVER_OK(cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING)); }
OwnedStream::~OwnedStream() { EXPECT_DRIVER_OK(cuStreamDestroy(handle)); }

OwnedEvent::OwnedEvent(unsigned flags) { EXPECT_DRIVER_OK(cuEventCreate(&handle, flags)); }
OwnedEvent::~OwnedEvent() { EXPECT_DRIVER_OK(cuEventDestroy(handle)); }

DeviceMemory::DeviceMemory(size_t bytes) : size(bytes) {
  EXPECT_DRIVER_OK(cuMemAlloc(&address, bytes));
}
DeviceMemory::~DeviceMemory() { EXPECT_DRIVER_OK(cuMemFree(address)); }

Bytes DeviceMemory::Read(CUstream stream) const {
  Bytes bytes(size);
  EXPECT_DRIVER_OK(cuMemcpyDtoHAsync(bytes.data(), address, size, stream));
  EXPECT_DRIVER_OK(cuStreamSynchronize(stream));
  return bytes;
}

PinnedMemory::PinnedMemory(size_t bytes) {
  constexpr unsigned kPortable = 1;
  void* pointer = nullptr;
  EXPECT_DRIVER_OK(cuMemHostAlloc(&pointer, bytes, kPortable));
  data = static_cast<uint8_t*>(pointer);
}
PinnedMemory::~PinnedMemory() { EXPECT_DRIVER_OK(cuMemFreeHost(data)); }

AddKernel::AddKernel() {
  if (void* add = FindSymbol("libcuda.so.1", "simAddKernel")) {
    const sim::HostKernel kernel{"test_add", sizeof(AddParameters), AddOnHost};
    reinterpret_cast<void (*)(const sim::HostKernel*)>(add)(&kernel);
  }
  EXPECT_DRIVER_OK(cuModuleLoadData(&module, kAddPtx));
  EXPECT_DRIVER_OK(cuModuleGetFunction(&function, module, "test_add"));
}
AddKernel::~AddKernel() { EXPECT_DRIVER_OK(cuModuleUnload(module)); }

int AddKernel::Launch(CUdeviceptr bytes, unsigned blocks, unsigned threads, uint32_t addend,
                      CUstream stream) const {
  AddParameters parameters{bytes, addend};
  void* pointers[] = {&parameters};
  return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, pointers, nullptr);
}

Bytes Pattern(size_t size) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = i * 7 + i / 251;
  return bytes;
}

}  // namespace transcoded::driver_test
