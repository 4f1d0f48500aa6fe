#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string_view>
#include <utility>

#include "base/errors.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "codec/nvidia/driver.h"

namespace transcoded::nvidia {

// A floating CUDA context with the kernels loaded: it is current on a thread only during a call.
// Once a fatal error is seen the context is lost, and every later call fails. Thread-safe.
class CudaContext {
 public:
  static absl::StatusOr<std::unique_ptr<CudaContext>> Create(CUdevice device);
  CudaContext(const CudaContext&) = delete;
  CudaContext& operator=(const CudaContext&) = delete;
  ~CudaContext();

  CUcontext handle() const { return handle_; }
  CUdevice device() const { return device_; }
  CUfunction kernel(std::string_view name) const { return pixel_kernels_.at(name); }
  // A kernel of any module, which is loaded on first use. Both arguments must be static.
  absl::StatusOr<CUfunction> KernelOf(const void* image, const char* name);

  bool lost() const { return lost_; }
  void MarkLost() { lost_ = true; }

  // Runs `work`, which returns a status, with the context current.
  template <class Work>
  absl::Status Run(Work work) {
    if (lost_) return Error(kDeviceLost, "the GPU failed earlier");
    absl::Status status = CallCuda(Cuda().ctx_push, handle_);
    if (status.ok()) {
      status = work();
      CUcontext popped = nullptr;
      status.Update(CallCuda(Cuda().ctx_pop, &popped));
    }
    return status.ok() ? status : Diagnose(status);
  }

  template <class Signature, class... Arguments>
  absl::Status Call(const DriverFunction<Signature>& function, Arguments... arguments) {
    return Run([&] { return CallCuda(function, arguments...); });
  }

  struct Memory {
    size_t free = 0;
    size_t total = 0;
  };
  absl::StatusOr<Memory> ReadMemory();

 private:
  explicit CudaContext(CUdevice device) : device_(device) {}
  absl::Status Diagnose(const absl::Status& failure);

  CUdevice device_;
  CUcontext handle_ = nullptr;
  // Filled by Create, so that conversions need no lock, and never wait for a module to load.
  std::map<std::string_view, CUfunction> pixel_kernels_;
  Mutex mutex_;
  std::map<const void*, CUmodule> modules_ GUARDED_BY(mutex_);
  std::map<std::string_view, CUfunction> kernels_ GUARDED_BY(mutex_);
  std::atomic<bool> lost_ = false;
};

// Owns one of a context's objects. The context must outlive it.
template <class Handle>
class CudaOwned {
 public:
  using Destroy = DriverFunction<CUresult(Handle)>;

  CudaOwned() = default;
  CudaOwned(CudaOwned&& other) noexcept { *this = std::move(other); }
  CudaOwned& operator=(CudaOwned&& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(destroy_, other.destroy_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~CudaOwned() {
    // A failure that matters marks the context as lost.
    if (context_ != nullptr) context_->Call(*destroy_, handle_).IgnoreError();
  }

  // `create` takes the handle's address, then `arguments`.
  template <class Signature, class... Arguments>
  static absl::StatusOr<CudaOwned> Make(CudaContext& context, const Destroy& destroy,
                                        const DriverFunction<Signature>& create,
                                        Arguments... arguments) {
    CudaOwned owned;
    RETURN_IF_ERROR(context.Call(create, &owned.handle_, arguments...));
    owned.context_ = &context;
    owned.destroy_ = &destroy;
    return owned;
  }

  Handle get() const { return handle_; }

 private:
  CudaContext* context_ = nullptr;
  const Destroy* destroy_ = nullptr;
  Handle handle_{};
};

}  // namespace transcoded::nvidia
