#pragma once

#include <cstdint>
#include <vector>

#include "tests/driver/api.h"

// Owners for what the driver tests use. A driver call that fails in here fails the running test.

namespace transcoded::driver_test {

using Bytes = std::vector<uint8_t>;

bool CheckResult(int result, const char* expression, const char* file, int line);
#define EXPECT_DRIVER_OK(call) \
  ::transcoded::driver_test::CheckResult(call, #call, __FILE__, __LINE__)

struct Immovable {
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
};

// A new context, current on this thread for as long as this lives, with a non-blocking stream.
struct Gpu : Immovable {
  explicit Gpu(int ordinal = 0);
  ~Gpu();

  CUcontext context = nullptr;
  CUstream stream = nullptr;
};

// Makes a context current for a scope.
struct Current : Immovable {
  explicit Current(CUcontext context);
  ~Current();
};

struct OwnedStream : Immovable {
  OwnedStream();
  ~OwnedStream();

  CUstream handle = nullptr;
};

struct OwnedEvent : Immovable {
  explicit OwnedEvent(unsigned flags = 0);
  ~OwnedEvent();

  CUevent handle = nullptr;
};

struct DeviceMemory : Immovable {
  explicit DeviceMemory(size_t bytes);
  ~DeviceMemory();

  // Waits for the stream.
  Bytes Read(CUstream stream) const;

  CUdeviceptr address = 0;
  size_t size;
};

// Portable.
struct PinnedMemory : Immovable {
  explicit PinnedMemory(size_t bytes);
  ~PinnedMemory();

  uint8_t* data = nullptr;
};

// A kernel in which each thread adds a number to one byte: PTX for a real GPU, and the same in C++
// for the simulator.
struct AddKernel : Immovable {
  AddKernel();
  ~AddKernel();

  int Launch(CUdeviceptr bytes, unsigned blocks, unsigned threads, uint32_t addend,
             CUstream stream) const;

  CUmodule module = nullptr;
  CUfunction function = nullptr;
};

Bytes Pattern(size_t size);

}  // namespace transcoded::driver_test
