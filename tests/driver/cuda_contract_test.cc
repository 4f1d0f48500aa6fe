#include <algorithm>
#include <cstdio>
#include <thread>

#include "tests/driver/contract.h"

namespace transcoded::driver_test {
namespace {

using CudaContract = Contract;

constexpr size_t kSize = 1 << 16;

// Another GPU where there is one, else the same.
int SecondOrdinal() {
  int count = 0;
  EXPECT_DRIVER_OK(cuDeviceGetCount(&count));
  return count > 1 ? 1 : 0;
}

TEST_F(CudaContract, DescribesTheDevice) {
  int version = 0;
  int major = 0;
  char name[100] = "";
  size_t bytes = 0;
  EXPECT_EQ(cuDriverGetVersion(&version), 0);
  EXPECT_EQ(cuDeviceGetName(name, sizeof name, 0), 0);
  EXPECT_EQ(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0), 0);
  EXPECT_EQ(cuDeviceTotalMem(&bytes, 0), 0);
  std::printf("%s, %zu MiB, CUDA %d\n", name, bytes >> 20, version);
  EXPECT_GE(version, 11000);
  EXPECT_GE(major, 7);
  EXPECT_GT(bytes, 1U << 30);
  CUdevice device = 0;
  EXPECT_EQ(cuDeviceGet(&device, 999), 101);
}

TEST_F(CudaContract, NvmlFindsTheDeviceByUuid) {
  CUuuid uuid = {};
  ASSERT_EQ(cuDeviceGetUuid(&uuid, 0), 0);
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    char digits[4];
    const bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    std::snprintf(digits, sizeof digits, dash ? "-%02x" : "%02x", uuid.bytes[i] & 255);
    text += digits;
  }
  if (const int result = nvmlInit())
    END_TEST_WITHOUT_GPU("nvmlInit returned " + std::to_string(result));
  void* device = nullptr;
  ASSERT_EQ(nvmlDeviceGetHandleByUUID(text.c_str(), &device), 0) << text;
  unsigned percent = 101;
  unsigned period = 0;
  EXPECT_EQ(nvmlDeviceGetDecoderUtilization(device, &percent, &period), 0);
  EXPECT_LE(percent, 100U);
  EXPECT_GT(period, 0U);
  EXPECT_EQ(nvmlShutdown(), 0);
}

TEST_F(CudaContract, EachThreadHasItsOwnContextStack) {
  CUcontext current = nullptr;
  EXPECT_EQ(cuCtxGetCurrent(&current), 0);
  EXPECT_EQ(current, gpu().context);
  std::thread([&] {
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAlloc(&address, kSize), 201);
    const Current pushed(gpu().context);
    const DeviceMemory memory(kSize);
  }).join();
}

TEST_F(CudaContract, CreatingPushesAndDestroyingPops) {
  CUcontext current = nullptr;
  {
    const Gpu second;
    EXPECT_EQ(cuCtxGetCurrent(&current), 0);
    EXPECT_EQ(current, second.context);
  }
  EXPECT_EQ(cuCtxGetCurrent(&current), 0);
  EXPECT_EQ(current, gpu().context);
}

TEST_F(CudaContract, RunningOutOfMemoryIsNotSticky) {
  size_t free = 0;
  size_t total = 0;
  ASSERT_EQ(cuMemGetInfo(&free, &total), 0);
  EXPECT_LE(free, total);
  CUdeviceptr address = 0;
  EXPECT_EQ(cuMemAlloc(&address, total * 2), 2);
  const DeviceMemory memory(kSize);
  EXPECT_EQ(memory.address % 256, 0U);
  const char* name = nullptr;
  ASSERT_EQ(cuGetErrorName(2, &name), 0);
  EXPECT_STREQ(name, "CUDA_ERROR_OUT_OF_MEMORY");
}

TEST_F(CudaContract, AStreamRunsInOrderAndStagesPageableMemory) {
  const DeviceMemory first(kSize);
  const DeviceMemory second(kSize);
  Bytes source = Pattern(kSize);
  EXPECT_EQ(cuMemcpyHtoDAsync(first.address, source.data(), kSize, stream()), 0);
  std::ranges::fill(source, 0);
  EXPECT_EQ(cuMemsetD8Async(first.address + 10, 0xee, 5, stream()), 0);
  EXPECT_EQ(cuMemcpyDtoDAsync(second.address, first.address, kSize, stream()), 0);
  Bytes expected = Pattern(kSize);
  std::fill_n(expected.begin() + 10, 5, 0xee);
  EXPECT_EQ(second.Read(stream()), expected);
}

TEST_F(CudaContract, A2DCopyLeavesThePaddingAlone) {
  const DeviceMemory memory(16);
  const Bytes source = {1, 2, 3, 4, 5, 6};
  CUDA_MEMCPY2D copy = {};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST;
  copy.srcHost = source.data();
  copy.srcPitch = copy.WidthInBytes = 3;
  copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.dstDevice = memory.address;
  copy.dstXInBytes = 1;
  copy.dstPitch = 8;
  copy.Height = 2;
  EXPECT_EQ(cuMemsetD8Async(memory.address, 0, 16, stream()), 0);
  EXPECT_EQ(cuMemcpy2DAsync(&copy, stream()), 0);
  EXPECT_EQ(memory.Read(stream()), Bytes({0, 1, 2, 3, 0, 0, 0, 0, 0, 4, 5, 6, 0, 0, 0, 0}));
}

TEST_F(CudaContract, AnEventOrdersTwoStreams) {
  const DeviceMemory memory(kSize);
  const OwnedStream other;
  const OwnedEvent event(CU_EVENT_DISABLE_TIMING);
  EXPECT_EQ(cuEventQuery(event.handle), 0) << "an event that was never recorded is complete";
  EXPECT_EQ(cuMemsetD8Async(memory.address, 9, kSize, stream()), 0);
  EXPECT_EQ(cuEventRecord(event.handle, stream()), 0);
  EXPECT_EQ(cuStreamWaitEvent(other.handle, event.handle, 0), 0);
  EXPECT_EQ(memory.Read(other.handle), Bytes(kSize, 9));
  EXPECT_EQ(cuEventQuery(event.handle), 0);
}

TEST_F(CudaContract, OnlyTimedEventsMeasureTime) {
  const OwnedEvent start;
  const OwnedEvent end;
  const OwnedEvent untimed(CU_EVENT_DISABLE_TIMING);
  for (const OwnedEvent* event : {&start, &end, &untimed}) {
    EXPECT_EQ(cuEventRecord(event->handle, stream()), 0);
  }
  EXPECT_EQ(cuEventSynchronize(untimed.handle), 0);
  float milliseconds = -1;
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start.handle, end.handle), 0);
  EXPECT_GE(milliseconds, 0);
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start.handle, untimed.handle), 400);
}

TEST_F(CudaContract, LaunchesAKernelWithACopyOfItsParameters) {
  const DeviceMemory memory(512);
  const AddKernel kernel;
  EXPECT_EQ(cuMemsetD8Async(memory.address, 1, 512, stream()), 0);
  EXPECT_EQ(kernel.Launch(memory.address, 4, 128, 2, stream()), 0);
  EXPECT_EQ(kernel.Launch(memory.address, 2, 256, 4, stream()), 0);
  EXPECT_EQ(kernel.Launch(memory.address, 1, 2048, 0, stream()), 1) << "too many threads";
  EXPECT_EQ(kernel.Launch(memory.address, 0, 32, 0, stream()), 1) << "an empty grid";
  EXPECT_EQ(memory.Read(stream()), Bytes(512, 7));
  CUfunction missing = nullptr;
  EXPECT_EQ(cuModuleGetFunction(&missing, kernel.module, "missing"), 500);
}

TEST_F(CudaContract, CopiesBetweenTwoContexts) {
  const DeviceMemory source(kSize);
  const OwnedEvent written;
  const Bytes pattern = Pattern(kSize);
  EXPECT_EQ(cuMemcpyHtoDAsync(source.address, pattern.data(), kSize, stream()), 0);
  EXPECT_EQ(cuEventRecord(written.handle, stream()), 0);

  const Gpu second(SecondOrdinal());
  const DeviceMemory target(kSize);
  EXPECT_EQ(cuStreamWaitEvent(second.stream, written.handle, 0), 0);
  EXPECT_EQ(cuMemcpyPeerAsync(target.address, second.context, source.address, gpu().context, kSize,
                              second.stream),
            0);
  EXPECT_EQ(target.Read(second.stream), pattern);
}

TEST_F(CudaContract, CopiesBetweenTwoContextsThroughPortablePinnedMemory) {
  const DeviceMemory source(kSize);
  const PinnedMemory staging(kSize);
  const OwnedEvent staged;
  EXPECT_EQ(cuMemsetD8Async(source.address, 5, kSize, stream()), 0);
  EXPECT_EQ(cuMemcpyDtoHAsync(staging.data, source.address, kSize, stream()), 0);
  EXPECT_EQ(cuEventRecord(staged.handle, stream()), 0);

  const Gpu second(SecondOrdinal());
  const DeviceMemory target(kSize);
  EXPECT_EQ(cuStreamWaitEvent(second.stream, staged.handle, 0), 0);
  EXPECT_EQ(cuMemcpyHtoDAsync(target.address, staging.data, kSize, second.stream), 0);
  EXPECT_EQ(target.Read(second.stream), Bytes(kSize, 5));
}

TEST_F(CudaContract, ADeviceIsNotItsOwnPeer) {
  int can = -1;
  EXPECT_EQ(cuDeviceCanAccessPeer(&can, 0, 0), 0);
  EXPECT_EQ(can, 0);
}

}  // namespace
}  // namespace transcoded::driver_test
