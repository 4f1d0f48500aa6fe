#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <memory>

#include "codec/nvidia/gpu_queue.h"
#include "tests/driver/missing_gpu.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {

// Gives each test a queue on the first GPU, or skips it where there is none. On the simulated
// driver, any violation fails the test.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  bool HasEnded() const { return IsSkipped() || HasFatalFailure(); }
  nvidia::CudaGpu& gpu() { return gpu_queue_->gpu(); }
  nvidia::GpuQueue& gpu_queue() { return *gpu_queue_; }

 private:
  std::unique_ptr<nvidia::GpuQueue> gpu_queue_;
};

class NvdecTest : public GpuTest {
 protected:
  void SetUp() override;
};

// A folder that is removed after the last test.
const std::filesystem::path& ScratchFolder();

}  // namespace transcoded::test
