#include "tests/unit/codec/gpu_fixture.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "codec/pipeline/transcode.h"

namespace transcoded::test {
namespace {

// All tests share one context, as a worker's tasks do.
class Machine : public testing::Environment {
 public:
  void SetUp() override {
    pipeline::SetUpCodecLibraries();
    std::filesystem::create_directories(ScratchFolder());
    const std::filesystem::path log = ScratchFolder() / "driver.log";
    ASSERT_TRUE(std::ofstream(log).good());
    // A real driver ignores this.
    ASSERT_EQ(setenv("SIM_LOG", log.c_str(), 1), 0);
    log_.open(log);
    const absl::StatusOr<std::vector<nvidia::GpuIdentity>> gpus = nvidia::ListCudaGpus();
    if (!gpus.ok() || gpus->empty()) return;
    std::printf("Running on %s, %s\n", gpus->front().name.c_str(), gpus->front().uuid.c_str());
    gpu_ = Must(nvidia::CudaGpu::Open(gpus->front().uuid));
  }

  void TearDown() override {
    gpu_.reset();
    ExpectNoViolation();
    std::filesystem::remove_all(ScratchFolder());
  }

  nvidia::CudaGpu* gpu() const { return gpu_.get(); }

  void ExpectNoViolation() {
    log_.clear();
    for (std::string line; std::getline(log_, line);) {
      if (line.find("\"violation\"") != std::string::npos) ADD_FAILURE() << line;
    }
  }

 private:
  std::unique_ptr<nvidia::CudaGpu> gpu_;
  std::ifstream log_;
};

Machine& machine = *static_cast<Machine*>(testing::AddGlobalTestEnvironment(new Machine));

}  // namespace

void GpuTest::SetUp() {
  if (machine.gpu() == nullptr) END_TEST_WITHOUT_GPU("there is no GPU");
  gpu_queue_ = Must(nvidia::GpuQueue::Open(*machine.gpu()));
}

void GpuTest::TearDown() {
  gpu_queue_.reset();
  machine.ExpectNoViolation();
}

void NvdecTest::SetUp() {
  GpuTest::SetUp();
  if (!HasEnded() && gpu().nvdec().formats.empty()) END_TEST_WITHOUT_GPU(gpu().nvdec().detail);
}

const std::filesystem::path& ScratchFolder() {
  static const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("gpu_codec_test." + std::to_string(getpid()));
  return folder;
}

}  // namespace transcoded::test

// x265 leaks a little for each encoder, and its threads use atomics that the sanitizer cannot see.
extern "C" const char* __lsan_default_suppressions() { return "leak:libx265"; }
extern "C" const char* __tsan_default_suppressions() { return "called_from_lib:libx265.so"; }
