#include "codec/nvidia/cuda_context.h"

#include "codec/nvidia/kernel_image.h"
#include "codec/pixel/kernels.h"

namespace transcoded::nvidia {

absl::StatusOr<std::unique_ptr<CudaContext>> CudaContext::Create(CUdevice device) {
  const CudaApi& cuda = Cuda();
  std::unique_ptr<CudaContext> context(new CudaContext(device));
  // Waiting threads sleep: the cores are needed for software encoding.
  RETURN_IF_ERROR(CallCuda(cuda.ctx_create, &context->handle_, CU_CTX_SCHED_BLOCKING_SYNC, device));
  CUcontext popped = nullptr;
  RETURN_IF_ERROR(CallCuda(cuda.ctx_pop, &popped));
#define TRANSCODED_NAME(Kernel) pixel::Kernel::kKernel,
  constexpr const char* kNames[] = {TRANSCODED_FOR_EACH_KERNEL(TRANSCODED_NAME)};
#undef TRANSCODED_NAME
  for (const char* name : kNames) {
    ASSIGN_OR_RETURN(context->pixel_kernels_[name], context->KernelOf(KernelImage(), name));
  }
  return context;
}

absl::StatusOr<CUfunction> CudaContext::KernelOf(const void* image, const char* name) {
  const MutexLock lock(mutex_);
  if (const auto found = kernels_.find(name); found != kernels_.end()) return found->second;
  if (!modules_.contains(image)) {
    CUmodule module = nullptr;
    RETURN_IF_ERROR(Call(Cuda().module_load, &module, image));
    modules_[image] = module;
  }
  CUfunction kernel = nullptr;
  RETURN_IF_ERROR(Call(Cuda().module_get_function, &kernel, modules_[image], name));
  return kernels_[name] = kernel;
}

CudaContext::~CudaContext() {
  for (const auto& [image, module] : modules_) Call(Cuda().module_unload, module).IgnoreError();
  if (handle_ != nullptr && !lost_) CallCuda(Cuda().ctx_destroy, handle_).IgnoreError();
}

absl::StatusOr<CudaContext::Memory> CudaContext::ReadMemory() {
  Memory memory;
  RETURN_IF_ERROR(Call(Cuda().mem_get_info, &memory.free, &memory.total));
  return memory;
}

absl::Status CudaContext::Diagnose(const absl::Status& failure) {
  // A bad stream and a dead card can give the same vague error. A harmless call tells them apart.
  if (Is(failure, kDeviceError)) {
    const CudaApi& cuda = Cuda();
    Memory memory;
    CUcontext popped = nullptr;
    const bool pushed = cuda.ctx_push.call(handle_) == CUDA_SUCCESS;
    const bool answers =
        pushed && cuda.mem_get_info.call(&memory.free, &memory.total) == CUDA_SUCCESS;
    if (pushed && cuda.ctx_pop.call(&popped) == CUDA_SUCCESS && answers) return failure;
  } else if (!Is(failure, kDeviceLost)) {
    return failure;
  }
  lost_ = true;
  return Error(kDeviceLost, failure.message());
}

}  // namespace transcoded::nvidia
