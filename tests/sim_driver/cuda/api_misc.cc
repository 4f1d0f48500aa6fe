// libcuda.so.1: error names, and the functions that exist only to be found.

#include "tests/sim_driver/cuda/not_simulated.h"

namespace transcoded::sim {
namespace {

struct ErrorText {
  int code;
  const char* name;
  const char* description;
};

constexpr ErrorText kErrors[] = {
    {0, "CUDA_SUCCESS", "no error"},
    {1, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {3, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {100, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {101, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {200, "CUDA_ERROR_INVALID_IMAGE", "invalid kernel image"},
    {201, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {205, "CUDA_ERROR_MAP_FAILED", "mapping failed"},
    {209, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no kernel image for this device"},
    {214, "CUDA_ERROR_ECC_UNCORRECTABLE", "uncorrectable ECC error"},
    {217, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", "peer access is not supported"},
    {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "unsupported PTX version"},
    {400, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {500, "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {600, "CUDA_ERROR_NOT_READY", "device not ready"},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered"},
    {702, "CUDA_ERROR_LAUNCH_TIMEOUT", "the launch timed out"},
    {704, "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", "peer access is already enabled"},
    {709, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "context is destroyed"},
    {719, "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"},
    {801, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
    {999, "CUDA_ERROR_UNKNOWN", "unknown error"},
};

CUresult Describe(int code, const char* ErrorText::* field, const char** text) {
  *text = nullptr;
  for (const ErrorText& error : kErrors) {
    if (error.code == code) *text = error.*field;
  }
  return *text != nullptr ? CUDA_SUCCESS : kInvalidValue;
}

}  // namespace

extern "C" CUresult cuGetErrorName(int code, const char** text) {
  return Describe(code, &ErrorText::name, text);
}

extern "C" CUresult cuGetErrorString(int code, const char** text) {
  return Describe(code, &ErrorText::description, text);
}

SIM_NOT_SIMULATED(cuArray3DCreate_v2)
SIM_NOT_SIMULATED(cuArrayCreate_v2)
SIM_NOT_SIMULATED(cuArrayDestroy)
SIM_NOT_SIMULATED(cuCtxDisablePeerAccess)
SIM_NOT_SIMULATED(cuCtxSetLimit)
SIM_NOT_SIMULATED(cuDevicePrimaryCtxGetState)
SIM_NOT_SIMULATED(cuDevicePrimaryCtxRelease)
SIM_NOT_SIMULATED(cuDevicePrimaryCtxReset)
SIM_NOT_SIMULATED(cuDevicePrimaryCtxRetain)
SIM_NOT_SIMULATED(cuDevicePrimaryCtxSetFlags)
SIM_NOT_SIMULATED(cuGLGetDevices_v2)
SIM_NOT_SIMULATED(cuGraphicsGLRegisterBuffer)
SIM_NOT_SIMULATED(cuGraphicsGLRegisterImage)
SIM_NOT_SIMULATED(cuGraphicsMapResources)
SIM_NOT_SIMULATED(cuGraphicsResourceGetMappedPointer_v2)
SIM_NOT_SIMULATED(cuGraphicsResourceSetMapFlags_v2)
SIM_NOT_SIMULATED(cuGraphicsSubResourceGetMappedArray)
SIM_NOT_SIMULATED(cuGraphicsUnmapResources)
SIM_NOT_SIMULATED(cuGraphicsUnregisterResource)
SIM_NOT_SIMULATED(cuLinkAddData)
SIM_NOT_SIMULATED(cuLinkComplete)
SIM_NOT_SIMULATED(cuLinkCreate)
SIM_NOT_SIMULATED(cuLinkDestroy)
SIM_NOT_SIMULATED(cuMemAllocManaged)
SIM_NOT_SIMULATED(cuMemcpy)
SIM_NOT_SIMULATED(cuMemcpyAsync)
SIM_NOT_SIMULATED(cuModuleGetGlobal)
SIM_NOT_SIMULATED(cuStreamAddCallback)
SIM_NOT_SIMULATED(cuTexObjectCreate)
SIM_NOT_SIMULATED(cuTexObjectDestroy)

}  // namespace transcoded::sim
