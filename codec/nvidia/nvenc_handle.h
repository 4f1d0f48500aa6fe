#pragma once

#include <atomic>
#include <memory>

#include "codec/nvidia/cuda_context.h"

namespace transcoded::nvidia {

// Owns an open NVENC session, which counts against a GeForce driver's cap. Used by one thread at a
// time.
class NvencHandle {
 public:
  // Fails with kNoEncoderSession at the cap, and with kDeviceError where there is no encoder.
  static absl::StatusOr<std::unique_ptr<NvencHandle>> Open(CudaContext& context,
                                                           std::atomic<int>& open_sessions);
  NvencHandle(const NvencHandle&) = delete;
  NvencHandle& operator=(const NvencHandle&) = delete;
  ~NvencHandle();

  CudaContext& context() const { return context_; }

  // Calls a function of Nvenc() on this session, with the context current.
  template <class Function, class... Arguments>
  absl::Status Call(const char* name, Function function, Arguments... arguments) {
    return context_.Run([&] { return Check(function(handle_, arguments...), name); });
  }

  // Submits a picture. False means that it was taken, but releases no output yet.
  absl::StatusOr<bool> EncodePicture(NV_ENC_PIC_PARAMS& picture);

 private:
  NvencHandle(CudaContext& context, std::atomic<int>& open_sessions)
      : context_(context), open_sessions_(open_sessions) {}
  absl::Status Check(NVENCSTATUS result, const char* function) const;

  CudaContext& context_;
  std::atomic<int>& open_sessions_;
  void* handle_ = nullptr;
  bool counted_ = false;
};

}  // namespace transcoded::nvidia
