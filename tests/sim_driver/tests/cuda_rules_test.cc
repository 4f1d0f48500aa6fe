#include <unistd.h>

#include <cstring>

#include "tests/driver/gpu.h"
#include "tests/sim_driver/tests/machine.h"

namespace transcoded::driver_test {
namespace {

using CudaRules = Machine;

TEST_F(CudaRules, InitialisationAndHandles) {
  ExpectCaught("not_initialized", "cuDeviceGetCount", [] {
    int count = 0;
    EXPECT_EQ(cuDeviceGetCount(&count), 3);
  });
  ExpectCaught("fork", "cuCtxSynchronize", [] {
    const Gpu gpu;
    const pid_t child = fork();
    if (child == 0) _exit(cuCtxSynchronize());
    EXPECT_EQ(Wait(child), 3);
  });
  ExpectCaught("invalid_handle", "cuStreamSynchronize", [] {
    const Gpu gpu;
    CUstream destroyed = OwnedStream().handle;
    EXPECT_EQ(cuStreamSynchronize(destroyed), 400);
  });
  ExpectCaught("not_simulated", "cuLinkCreate",
               [] { EXPECT_EQ(Function<>{"cuLinkCreate"}(), 801); });
}

TEST_F(CudaRules, TheRightContextMustBeCurrent) {
  ExpectCaught("no_context", "cuMemAlloc", [] {
    CUdeviceptr address = 0;
    EXPECT_EQ(cuInit(0), 0);
    EXPECT_EQ(cuMemAlloc(&address, 64), 201);
  });
  ExpectCaught("wrong_context", "cuMemsetD8Async", [] {
    const Gpu first;
    const DeviceMemory memory(64);
    const Gpu second(1);
    EXPECT_EQ(cuMemsetD8Async(memory.address, 0, 64, second.stream), 1);
  });
  ExpectCaught("wrong_context", "cuLaunchKernel", [] {
    const Gpu first;
    const AddKernel kernel;
    const Gpu second;
    const DeviceMemory memory(64);
    EXPECT_EQ(kernel.Launch(memory.address, 1, 64, 1, second.stream), 400);
  });
  ExpectCaught("wrong_context", "cuStreamSynchronize", [] {
    const Gpu first;
    const Gpu second;
    EXPECT_EQ(cuStreamSynchronize(first.stream), 400);
  });
}

TEST_F(CudaRules, TheHostCannotTouchDeviceMemory) {
  ExpectCaught("host_access", "", [] {
    const Gpu gpu;
    const DeviceMemory memory(64);
    std::printf("%d", *reinterpret_cast<volatile uint8_t*>(memory.address));
  });
  ExpectCaught("host_access", "cuMemcpyHtoDAsync", [] {
    const Gpu gpu;
    const DeviceMemory memory(64);
    const auto* pointer = reinterpret_cast<const void*>(memory.address);
    EXPECT_EQ(cuMemcpyHtoDAsync(memory.address, pointer, 64, gpu.stream), 1);
  });
}

TEST_F(CudaRules, AddressesStayInsideALiveAllocation) {
  ExpectCaught("bad_address", "cuMemsetD8Async", [] {
    const Gpu gpu;
    const DeviceMemory memory(64);
    EXPECT_EQ(cuMemsetD8Async(memory.address, 0, 65, gpu.stream), 1);
  });
  ExpectCaught("bad_address", "cuMemFree", [] {
    const Gpu gpu;
    const CUdeviceptr freed = DeviceMemory(64).address;
    EXPECT_EQ(cuMemFree(freed), 1);
  });
  ExpectCaught("bad_address", "cuLaunchKernel", [] {
    const Gpu gpu;
    const DeviceMemory memory(64);
    const AddKernel kernel;
    EXPECT_EQ(kernel.Launch(memory.address, 1, 65, 1, gpu.stream), 0);
    EXPECT_EQ(cuStreamSynchronize(gpu.stream), 700);
    EXPECT_EQ(cuCtxSynchronize(), 700);
    Abandon();
  });
}

TEST_F(CudaRules, MemoryStartsAsJunkAndWorkIsDeferred) {
  Run([] {
    const Gpu gpu;
    const DeviceMemory memory(64);
    const PinnedMemory host(64);
    const OwnedEvent copied;
    const Bytes junk = memory.Read(gpu.stream);
    EXPECT_NE(junk, Bytes(64, junk[0]));
    std::memset(host.data, 0, 64);
    EXPECT_EQ(cuMemsetD8Async(memory.address, 7, 64, gpu.stream), 0);
    EXPECT_EQ(cuMemcpyDtoHAsync(host.data, memory.address, 64, gpu.stream), 0);
    EXPECT_EQ(cuEventRecord(copied.handle, gpu.stream), 0);
    EXPECT_EQ(cuEventQuery(copied.handle), 600);
    EXPECT_EQ(host.data[0], 0);
    EXPECT_EQ(cuEventQuery(copied.handle), 0);
    EXPECT_EQ(host.data[0], 7);
  });
}

TEST_F(CudaRules, MissingSynchronisationIsARace) {
  ExpectCaught("race", "cuMemsetD8Async", [] {
    const Gpu gpu;
    const DeviceMemory memory(64);
    EXPECT_EQ(cuMemsetD8Async(memory.address, 7, 64, gpu.stream), 0);
    EXPECT_NE(memory.Read(nullptr), Bytes(64, 7));
  });
  // Also when the work happens to run in the order that was meant.
  ExpectCaught("race", "cuMemcpyDtoHAsync", [] {
    const Gpu gpu;
    const DeviceMemory memory(64);
    const PinnedMemory host(64);
    EXPECT_EQ(cuMemsetD8Async(memory.address, 7, 64, gpu.stream), 0);
    EXPECT_EQ(cuMemcpyDtoHAsync(host.data, memory.address, 64, nullptr), 0);
    EXPECT_EQ(cuStreamSynchronize(gpu.stream), 0);
  });
  ExpectCaught("race", "cuMemcpyHtoDAsync", [] {
    const Gpu gpu;
    const DeviceMemory memory(64);
    const PinnedMemory host(64);
    EXPECT_EQ(cuMemcpyHtoDAsync(memory.address, host.data, 64, gpu.stream), 0);
    ++host.data[0];
  });
}

TEST_F(CudaRules, EventsAndHostWaitsAreNotRaces) {
  Run([] {
    const Gpu gpu;
    const DeviceMemory memory(64);
    const OwnedStream middle;
    const OwnedStream last;
    const OwnedEvent event;
    EXPECT_EQ(cuMemsetD8Async(memory.address, 7, 64, gpu.stream), 0);
    EXPECT_EQ(cuEventRecord(event.handle, gpu.stream), 0);
    EXPECT_EQ(cuStreamWaitEvent(middle.handle, event.handle, 0), 0);
    EXPECT_EQ(cuEventRecord(event.handle, middle.handle), 0);
    EXPECT_EQ(cuStreamWaitEvent(last.handle, event.handle, 0), 0);
    EXPECT_EQ(memory.Read(last.handle), Bytes(64, 7));
    EXPECT_EQ(cuMemsetD8Async(memory.address, 8, 64, nullptr), 0);
  });
}

TEST_F(CudaRules, Leaks) {
  ExpectCaught("leak", "cuCtxDestroy", [] {
    const Gpu gpu;
    CUdeviceptr address = 0;
    EXPECT_EQ(cuMemAlloc(&address, 64), 0);
  });
  ExpectCaught("leak", "exit", [] {
    CUcontext context = nullptr;
    EXPECT_EQ(cuInit(0), 0);
    EXPECT_EQ(cuCtxCreate(&context, 0, 0), 0);
  });
}

}  // namespace
}  // namespace transcoded::driver_test
