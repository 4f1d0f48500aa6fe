// libcuda.so.1: modules, and kernels run on the host.

#include <cstring>

#include "tests/sim_driver/cuda/driver.h"
#include "tests/sim_driver/cuda/memory.h"
#include "tests/sim_driver/cuda/stream.h"
#include "tests/sim_driver/host_kernels.h"
#include "tests/sim_driver/machine/faults.h"

namespace transcoded::sim {
namespace {

struct Function : Resource {
  static constexpr const char* kKind = "function";
  HostKernel kernel;
};

struct Module : Resource {
  static constexpr const char* kKind = "module";
  std::map<std::string, std::shared_ptr<Function>> functions;
};

// Needs the driver mutex.
std::vector<HostKernel>& Kernels() {
  static auto* kernels = [] {
    auto* all = new std::vector<HostKernel>(ProductKernels().begin(), ProductKernels().end());
    all->insert(all->end(), H264Kernels().begin(), H264Kernels().end());
    all->insert(all->end(), ScoreKernels().begin(), ScoreKernels().end());
    return all;
  }();
  return *kernels;
}

class LaunchMemory : public KernelMemory {
 public:
  explicit LaunchMemory(const Work& work) : work_(work) {}

  uint8_t* Resolve(uint64_t address, size_t bytes, Access access) override {
    const Range range{address, address + bytes};
    if (const auto allocation = FindDeviceMemory(*work_.context, range)) {
      return allocation->Touch(work_, range, access);
    }
    Poison(kIllegalAddress);
    return nullptr;
  }

 private:
  const Work& work_;
};

bool IsModuleImage(const char* image) {
  return std::strncmp(image, "\x50\xed\x55\xba", 4) == 0 ||
         std::strncmp(image, "\177ELF", 4) == 0 || std::strstr(image, ".version") != nullptr;
}

bool IsLaunchable(Dim3 grid, Dim3 block, unsigned shared_bytes) {
  const uint64_t threads = uint64_t{block.x} * block.y * block.z;
  return threads >= 1 && threads <= 1024 && block.z <= 64 && grid.x >= 1 && grid.y >= 1 &&
         grid.z >= 1 && grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535 &&
         shared_bytes <= 48 << 10;
}

}  // namespace

extern "C" {

// Not a CUDA function: lets a test add a kernel of its own.
void simAddKernel(const HostKernel* kernel) {
  const DriverLock lock(DriverMutex());
  Kernels().push_back(*kernel);
}

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return InContext("cuModuleLoadData", [&](const auto& context) {
    if (image == nullptr || !IsModuleImage(static_cast<const char*>(image))) {
      return Refuse(kInvalidImage, context->gpu, "invalid_argument", "not a fatbin, cubin or PTX");
    }
    *handle = static_cast<CUmodule>(Create<Module>(context)->handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return InContext("cuModuleUnload", [&](const auto& context) {
    const auto module = FindOwn<Module>(handle);
    if (!module) return kInvalidHandle;
    SynchronizeContext(*context);
    for (const auto& [name, function] : module->functions) RemoveResource(*function);
    RemoveResource(*module);
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module_handle, const char* name) {
  return InContext("cuModuleGetFunction", [&](const auto& context) {
    const auto module = FindOwn<Module>(module_handle);
    if (!module) return kInvalidHandle;
    for (const HostKernel& kernel : Kernels()) {
      if (kernel.name != name) continue;
      std::shared_ptr<Function>& function = module->functions[name];
      if (!function) function = Create<Function>(context);
      function->kernel = kernel;
      *handle = static_cast<CUfunction>(function->handle);
      return CUDA_SUCCESS;
    }
    return kNotFound;
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** parameters, void** extra) {
  return InContext("cuLaunchKernel", [&](const auto& context) {
    const auto function = FindOwn<Function>(handle);
    const auto stream = function ? FindStream(context, stream_handle) : nullptr;
    if (!stream) return kInvalidHandle;
    const Dim3 grid{grid_x, grid_y, grid_z};
    const Dim3 block{block_x, block_y, block_z};
    if (!IsLaunchable(grid, block, shared_bytes)) return BadArgument("an impossible launch shape");
    if (parameters == nullptr || extra != nullptr) return BadArgument("kernelParams is required");
    if (Spoils("misfire", context->gpu, {})) return CUDA_SUCCESS;
    const auto* first = static_cast<const uint8_t*>(parameters[0]);
    std::vector<uint8_t> copied(first, first + function->kernel.parameter_bytes);
    stream->Enqueue([=, run = function->kernel.run, copied = std::move(copied)](const Work& work) {
      LaunchMemory memory(work);
      run(copied.data(), grid, block, memory);
    });
    return CUDA_SUCCESS;
  });
}

}  // extern "C"

}  // namespace transcoded::sim
