#pragma once

// clang-format off
#include <ffnvcodec/dynlink_cuda.h>
#include <ffnvcodec/dynlink_nvcuvid.h>
#include <ffnvcodec/nvEncodeAPI.h>
// clang-format on

#include <cstddef>

// Whichever driver is on the library path, loaded without any of the product's code.

namespace transcoded::driver_test {

// Null when the library or the symbol is missing.
void* FindSymbol(const char* library, const char* name);

// A driver function that is looked up when it is called. Thread-safe.
template <typename... Arguments>
struct Function {
  const char* name;
  const char* library = "libcuda.so.1";

  int operator()(Arguments... arguments) const {
    void* symbol = FindSymbol(library, name);
    return symbol != nullptr ? reinterpret_cast<int (*)(Arguments...)>(symbol)(arguments...) : -1;
  }
};

inline constexpr Function<unsigned> cuInit{"cuInit"};
inline constexpr Function<int*> cuDriverGetVersion{"cuDriverGetVersion"};
inline constexpr Function<int, const char**> cuGetErrorName{"cuGetErrorName"};
inline constexpr Function<int*> cuDeviceGetCount{"cuDeviceGetCount"};
inline constexpr Function<CUdevice*, int> cuDeviceGet{"cuDeviceGet"};
inline constexpr Function<char*, int, CUdevice> cuDeviceGetName{"cuDeviceGetName"};
inline constexpr Function<CUuuid*, CUdevice> cuDeviceGetUuid{"cuDeviceGetUuid_v2"};
inline constexpr Function<int*, int, CUdevice> cuDeviceGetAttribute{"cuDeviceGetAttribute"};
inline constexpr Function<size_t*, CUdevice> cuDeviceTotalMem{"cuDeviceTotalMem_v2"};
inline constexpr Function<int*, CUdevice, CUdevice> cuDeviceCanAccessPeer{"cuDeviceCanAccessPeer"};
inline constexpr Function<CUcontext*, unsigned, CUdevice> cuCtxCreate{"cuCtxCreate_v2"};
inline constexpr Function<CUcontext> cuCtxDestroy{"cuCtxDestroy_v2"};
inline constexpr Function<CUcontext> cuCtxPushCurrent{"cuCtxPushCurrent_v2"};
inline constexpr Function<CUcontext*> cuCtxPopCurrent{"cuCtxPopCurrent_v2"};
inline constexpr Function<CUcontext*> cuCtxGetCurrent{"cuCtxGetCurrent"};
inline constexpr Function<> cuCtxSynchronize{"cuCtxSynchronize"};
inline constexpr Function<CUcontext, unsigned> cuCtxEnablePeerAccess{"cuCtxEnablePeerAccess"};
inline constexpr Function<CUdeviceptr*, size_t> cuMemAlloc{"cuMemAlloc_v2"};
inline constexpr Function<CUdeviceptr> cuMemFree{"cuMemFree_v2"};
inline constexpr Function<size_t*, size_t*> cuMemGetInfo{"cuMemGetInfo_v2"};
inline constexpr Function<void**, size_t, unsigned> cuMemHostAlloc{"cuMemHostAlloc"};
inline constexpr Function<void*> cuMemFreeHost{"cuMemFreeHost"};
inline constexpr Function<CUdeviceptr, const void*, size_t, CUstream> cuMemcpyHtoDAsync{
    "cuMemcpyHtoDAsync_v2"};
inline constexpr Function<void*, CUdeviceptr, size_t, CUstream> cuMemcpyDtoHAsync{
    "cuMemcpyDtoHAsync_v2"};
inline constexpr Function<CUdeviceptr, CUdeviceptr, size_t, CUstream> cuMemcpyDtoDAsync{
    "cuMemcpyDtoDAsync_v2"};
inline constexpr Function<const CUDA_MEMCPY2D*, CUstream> cuMemcpy2DAsync{"cuMemcpy2DAsync_v2"};
inline constexpr Function<CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream>
    cuMemcpyPeerAsync{"cuMemcpyPeerAsync"};
inline constexpr Function<CUdeviceptr, unsigned char, size_t, CUstream> cuMemsetD8Async{
    "cuMemsetD8Async"};
inline constexpr Function<CUstream*, unsigned> cuStreamCreate{"cuStreamCreate"};
inline constexpr Function<CUstream> cuStreamDestroy{"cuStreamDestroy_v2"};
inline constexpr Function<CUstream> cuStreamSynchronize{"cuStreamSynchronize"};
inline constexpr Function<CUstream, CUevent, unsigned> cuStreamWaitEvent{"cuStreamWaitEvent"};
inline constexpr Function<CUevent*, unsigned> cuEventCreate{"cuEventCreate"};
inline constexpr Function<CUevent> cuEventDestroy{"cuEventDestroy_v2"};
inline constexpr Function<CUevent, CUstream> cuEventRecord{"cuEventRecord"};
inline constexpr Function<CUevent> cuEventQuery{"cuEventQuery"};
inline constexpr Function<CUevent> cuEventSynchronize{"cuEventSynchronize"};
inline constexpr Function<float*, CUevent, CUevent> cuEventElapsedTime{"cuEventElapsedTime"};
inline constexpr Function<CUmodule*, const void*> cuModuleLoadData{"cuModuleLoadData"};
inline constexpr Function<CUmodule> cuModuleUnload{"cuModuleUnload"};
inline constexpr Function<CUfunction*, CUmodule, const char*> cuModuleGetFunction{
    "cuModuleGetFunction"};
inline constexpr Function<CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, CUstream, void**, void**>
    cuLaunchKernel{"cuLaunchKernel"};

inline constexpr char kNvdec[] = "libnvcuvid.so.1";
inline constexpr Function<CUVIDDECODECAPS*> cuvidGetDecoderCaps{"cuvidGetDecoderCaps", kNvdec};
inline constexpr Function<CUvideodecoder*, CUVIDDECODECREATEINFO*> cuvidCreateDecoder{
    "cuvidCreateDecoder", kNvdec};
inline constexpr Function<CUvideodecoder> cuvidDestroyDecoder{"cuvidDestroyDecoder", kNvdec};
inline constexpr Function<CUvideodecoder, CUVIDRECONFIGUREDECODERINFO*> cuvidReconfigureDecoder{
    "cuvidReconfigureDecoder", kNvdec};
inline constexpr Function<CUvideodecoder, CUVIDPICPARAMS*> cuvidDecodePicture{"cuvidDecodePicture",
                                                                              kNvdec};
inline constexpr Function<CUvideodecoder, int, CUVIDGETDECODESTATUS*> cuvidGetDecodeStatus{
    "cuvidGetDecodeStatus", kNvdec};
inline constexpr Function<CUvideodecoder, int, CUdeviceptr*, unsigned*, CUVIDPROCPARAMS*>
    cuvidMapVideoFrame64{"cuvidMapVideoFrame64", kNvdec};
inline constexpr Function<CUvideodecoder, CUdeviceptr> cuvidUnmapVideoFrame64{
    "cuvidUnmapVideoFrame64", kNvdec};
inline constexpr Function<CUvideoparser*, CUVIDPARSERPARAMS*> cuvidCreateVideoParser{
    "cuvidCreateVideoParser", kNvdec};
inline constexpr Function<CUvideoparser, CUVIDSOURCEDATAPACKET*> cuvidParseVideoData{
    "cuvidParseVideoData", kNvdec};
inline constexpr Function<CUvideoparser> cuvidDestroyVideoParser{"cuvidDestroyVideoParser", kNvdec};

inline constexpr Function<NV_ENCODE_API_FUNCTION_LIST*> nvEncodeApiCreateInstance{
    "NvEncodeAPICreateInstance", "libnvidia-encode.so.1"};

inline constexpr char kNvml[] = "libnvidia-ml.so.1";
inline constexpr Function<> nvmlInit{"nvmlInit_v2", kNvml};
inline constexpr Function<> nvmlShutdown{"nvmlShutdown", kNvml};
inline constexpr Function<unsigned*> nvmlDeviceGetCount{"nvmlDeviceGetCount_v2", kNvml};
inline constexpr Function<unsigned, void**> nvmlDeviceGetHandleByIndex{
    "nvmlDeviceGetHandleByIndex_v2", kNvml};
inline constexpr Function<const char*, void**> nvmlDeviceGetHandleByUUID{
    "nvmlDeviceGetHandleByUUID", kNvml};
inline constexpr Function<void*, char*, unsigned> nvmlDeviceGetName{"nvmlDeviceGetName", kNvml};
inline constexpr Function<void*, unsigned*, unsigned*> nvmlDeviceGetDecoderUtilization{
    "nvmlDeviceGetDecoderUtilization", kNvml};
inline constexpr Function<void*, unsigned*, unsigned*> nvmlDeviceGetEncoderUtilization{
    "nvmlDeviceGetEncoderUtilization", kNvml};
inline constexpr Function<void*, unsigned*, unsigned*, unsigned*> nvmlDeviceGetEncoderStats{
    "nvmlDeviceGetEncoderStats", kNvml};

}  // namespace transcoded::driver_test
