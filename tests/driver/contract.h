#pragma once

#include <gtest/gtest.h>

#include <memory>

#include "tests/driver/gpu.h"
#include "tests/driver/missing_gpu.h"

namespace transcoded::driver_test {

// Gives each test a context on the first GPU, or skips it where there is none.
class Contract : public testing::Test {
 protected:
  void SetUp() override {
    if (const int result = cuInit(0))
      END_TEST_WITHOUT_GPU("cuInit returned " + std::to_string(result));
    gpu_ = std::make_unique<Gpu>();
  }

  Gpu& gpu() { return *gpu_; }
  CUstream stream() { return gpu().stream; }

 private:
  std::unique_ptr<Gpu> gpu_;
};

}  // namespace transcoded::driver_test
