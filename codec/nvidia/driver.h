#pragma once

// NVIDIA's libraries, loaded at run time so that one binary runs with or without them.

#include <string>
#include <vector>

#include "absl/status/statusor.h"

// The order matters: each of these needs the one before.
// clang-format off
#include <ffnvcodec/dynlink_cuda.h>
#include <ffnvcodec/dynlink_nvcuvid.h>
#include <ffnvcodec/nvEncodeAPI.h>
// clang-format on

namespace transcoded::nvidia {

// Never unloaded: the driver's own threads outlive any scope.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name);

  void* Find(const char* symbol);
  // Whether the library, and every symbol asked for so far, was found.
  const absl::Status& status() const { return status_; }

 private:
  const char* name_;
  void* handle_;
  absl::Status status_;
};

// A driver's function, and its name for messages.
template <class Signature>
struct DriverFunction {
  DriverFunction(SharedLibrary& library, const char* symbol)
      : name(symbol), call(reinterpret_cast<Signature*>(library.Find(symbol))) {}

  const char* name;
  Signature* call;
};

// Functions that some version of ffnvcodec leaves out are declared from NVIDIA's reference.
struct CudaApi {
  template <class Signature>
  using Function = DriverFunction<Signature>;

  SharedLibrary library{"libcuda.so.1"};
  Function<tcuInit> init{library, "cuInit"};
  Function<tcuGetErrorName> get_error_name{library, "cuGetErrorName"};
  Function<tcuDeviceGetCount> device_get_count{library, "cuDeviceGetCount"};
  Function<tcuDeviceGet> device_get{library, "cuDeviceGet"};
  Function<tcuDeviceGetName> device_get_name{library, "cuDeviceGetName"};
  Function<tcuDeviceGetUuid> device_get_uuid{library, "cuDeviceGetUuid_v2"};
  Function<tcuDeviceGetAttribute> device_get_attribute{library, "cuDeviceGetAttribute"};
  Function<CUresult(int*, CUdevice, CUdevice)> device_can_access_peer{library,
                                                                      "cuDeviceCanAccessPeer"};
  Function<tcuCtxCreate_v2> ctx_create{library, "cuCtxCreate_v2"};
  Function<tcuCtxDestroy_v2> ctx_destroy{library, "cuCtxDestroy_v2"};
  Function<tcuCtxPushCurrent_v2> ctx_push{library, "cuCtxPushCurrent_v2"};
  Function<tcuCtxPopCurrent_v2> ctx_pop{library, "cuCtxPopCurrent_v2"};
  Function<CUresult(CUcontext, unsigned)> ctx_enable_peer_access{library, "cuCtxEnablePeerAccess"};
  Function<CUresult(size_t*, size_t*)> mem_get_info{library, "cuMemGetInfo_v2"};
  Function<tcuMemAlloc_v2> mem_alloc{library, "cuMemAlloc_v2"};
  Function<tcuMemFree_v2> mem_free{library, "cuMemFree_v2"};
  Function<CUresult(void**, size_t, unsigned)> mem_host_alloc{library, "cuMemHostAlloc"};
  Function<CUresult(void*)> mem_free_host{library, "cuMemFreeHost"};
  Function<tcuMemcpy2DAsync_v2> memcpy_2d{library, "cuMemcpy2DAsync_v2"};
  Function<tcuMemcpyHtoDAsync_v2> memcpy_to_device{library, "cuMemcpyHtoDAsync_v2"};
  Function<tcuMemcpyDtoHAsync_v2> memcpy_to_host{library, "cuMemcpyDtoHAsync_v2"};
  Function<tcuMemcpyDtoDAsync_v2> memcpy_on_device{library, "cuMemcpyDtoDAsync_v2"};
  Function<CUresult(CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream)> memcpy_peer{
      library, "cuMemcpyPeerAsync"};
  Function<CUresult(CUdeviceptr, unsigned char, size_t, CUstream)> memset{library,
                                                                          "cuMemsetD8Async"};
  Function<tcuStreamCreate> stream_create{library, "cuStreamCreate"};
  Function<tcuStreamDestroy_v2> stream_destroy{library, "cuStreamDestroy_v2"};
  Function<CUresult(CUstream, CUevent, unsigned)> stream_wait_event{library, "cuStreamWaitEvent"};
  Function<tcuEventCreate> event_create{library, "cuEventCreate"};
  Function<tcuEventDestroy_v2> event_destroy{library, "cuEventDestroy_v2"};
  Function<tcuEventRecord> event_record{library, "cuEventRecord"};
  Function<tcuEventSynchronize> event_synchronize{library, "cuEventSynchronize"};
  Function<tcuModuleLoadData> module_load{library, "cuModuleLoadData"};
  Function<tcuModuleUnload> module_unload{library, "cuModuleUnload"};
  Function<tcuModuleGetFunction> module_get_function{library, "cuModuleGetFunction"};
  Function<tcuLaunchKernel> launch_kernel{library, "cuLaunchKernel"};
};

struct CuvidApi {
  template <class Signature>
  using Function = DriverFunction<Signature>;

  SharedLibrary library{"libnvcuvid.so.1"};
  Function<tcuvidGetDecoderCaps> get_caps{library, "cuvidGetDecoderCaps"};
  Function<tcuvidCreateVideoParser> create_parser{library, "cuvidCreateVideoParser"};
  Function<tcuvidDestroyVideoParser> destroy_parser{library, "cuvidDestroyVideoParser"};
  Function<tcuvidParseVideoData> parse{library, "cuvidParseVideoData"};
  Function<tcuvidCreateDecoder> create_decoder{library, "cuvidCreateDecoder"};
  Function<tcuvidDestroyDecoder> destroy_decoder{library, "cuvidDestroyDecoder"};
  Function<tcuvidReconfigureDecoder> reconfigure{library, "cuvidReconfigureDecoder"};
  Function<tcuvidDecodePicture> decode_picture{library, "cuvidDecodePicture"};
  Function<tcuvidGetDecodeStatus> get_decode_status{library, "cuvidGetDecodeStatus"};
  Function<tcuvidMapVideoFrame64> map_frame{library, "cuvidMapVideoFrame64"};
  Function<tcuvidUnmapVideoFrame64> unmap_frame{library, "cuvidUnmapVideoFrame64"};
};

// Each loads its library on first use, and is thread-safe. Nothing else in these may be used unless
// `library.status()` is OK.
const CudaApi& Cuda();
const CuvidApi& Cuvid();

// Fails when the driver is older than the headers that this was built with.
const absl::StatusOr<NV_ENCODE_API_FUNCTION_LIST>& Nvenc();

// OK for CUDA_SUCCESS; else kOutOfDeviceMemory, kDeviceLost or kDeviceError.
absl::Status CheckCuda(CUresult result, const char* function);

// For the calls that need no context.
template <class Signature, class... Arguments>
absl::Status CallCuda(const DriverFunction<Signature>& function, Arguments... arguments) {
  return CheckCuda(function.call(arguments...), function.name);
}

struct GpuIdentity {
  // As nvidia-smi prints it.
  std::string uuid;
  std::string name;
  CUdevice device = 0;
};

// The GPUs that CUDA shows this process. Creates no context.
absl::StatusOr<std::vector<GpuIdentity>> ListCudaGpus();

}  // namespace transcoded::nvidia
