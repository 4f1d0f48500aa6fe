#include "codec/nvidia/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <iterator>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::nvidia {
namespace {

constexpr int kCudaOutOfMemory = 2;
constexpr int kCudaNoDevice = 100;
// After any of these, no call in the process works again.
constexpr int kStickyErrors[] = {4,   46,  214, 226, 700, 702, 709, 710,
                                 714, 715, 716, 717, 718, 719, 721, 911};

absl::StatusOr<NV_ENCODE_API_FUNCTION_LIST> LoadNvenc() {
  SharedLibrary library("libnvidia-encode.so.1");
  const DriverFunction<NVENCSTATUS(uint32_t*)> max_version(library,
                                                           "NvEncodeAPIGetMaxSupportedVersion");
  const DriverFunction<NVENCSTATUS(NV_ENCODE_API_FUNCTION_LIST*)> create(
      library, "NvEncodeAPICreateInstance");
  RETURN_IF_ERROR(library.status());
  uint32_t supported = 0;
  if (max_version.call(&supported) != NV_ENC_SUCCESS) {
    return Error(kDeviceError, "the driver does not tell its NVENC version");
  }
  if (supported < (NVENCAPI_MAJOR_VERSION << 4 | NVENCAPI_MINOR_VERSION)) {
    return Error(kDeviceError,
                 absl::StrFormat("the driver has NVENC %d.%d and this build needs %d.%d: update it",
                                 supported >> 4, supported & 0xF, NVENCAPI_MAJOR_VERSION,
                                 NVENCAPI_MINOR_VERSION));
  }
  NV_ENCODE_API_FUNCTION_LIST functions{};
  functions.version = NV_ENCODE_API_FUNCTION_LIST_VER;
  if (const NVENCSTATUS result = create.call(&functions); result != NV_ENC_SUCCESS) {
    return Error(kDeviceError, absl::StrCat(create.name, " gave status ", result));
  }
  return functions;
}

std::string UuidText(const CUuuid& uuid) {
  std::string text = absl::BytesToHexString({uuid.bytes, sizeof uuid.bytes});
  for (const size_t at : {20, 16, 12, 8}) text.insert(at, "-");
  return "GPU-" + text;
}

}  // namespace

SharedLibrary::SharedLibrary(const char* name) : name_(name), handle_(dlopen(name, RTLD_LAZY)) {
  if (handle_ == nullptr) status_ = Error(kDeviceError, absl::StrCat(name, " is not installed"));
}

void* SharedLibrary::Find(const char* symbol) {
  void* found = handle_ != nullptr ? dlsym(handle_, symbol) : nullptr;
  if (found == nullptr) {
    status_.Update(Error(kDeviceError, absl::StrCat(name_, " is too old: it has no ", symbol)));
  }
  return found;
}

const CudaApi& Cuda() {
  static const auto* api = new CudaApi;
  return *api;
}

const CuvidApi& Cuvid() {
  static const auto* api = new CuvidApi;
  return *api;
}

const absl::StatusOr<NV_ENCODE_API_FUNCTION_LIST>& Nvenc() {
  static const auto* functions = new absl::StatusOr<NV_ENCODE_API_FUNCTION_LIST>(LoadNvenc());
  return *functions;
}

absl::Status CheckCuda(CUresult result, const char* function) {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  const char* name = nullptr;
  if (Cuda().get_error_name.call(result, &name) != CUDA_SUCCESS) name = "an unknown error";
  const int code = result;
  const bool sticky = std::count(std::begin(kStickyErrors), std::end(kStickyErrors), code) != 0;
  return Error(sticky                     ? kDeviceLost
               : code == kCudaOutOfMemory ? kOutOfDeviceMemory
                                          : kDeviceError,
               absl::StrFormat("%s gave %s (%d)", function, name, code));
}

absl::StatusOr<std::vector<GpuIdentity>> ListCudaGpus() {
  const CudaApi& cuda = Cuda();
  RETURN_IF_ERROR(cuda.library.status());
  const CUresult started = cuda.init.call(0);
  if (static_cast<int>(started) == kCudaNoDevice) return std::vector<GpuIdentity>();
  RETURN_IF_ERROR(CheckCuda(started, cuda.init.name));
  int count = 0;
  RETURN_IF_ERROR(CallCuda(cuda.device_get_count, &count));
  std::vector<GpuIdentity> gpus(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    GpuIdentity& gpu = gpus[ordinal];
    CUuuid uuid{};
    char name[256] = {};
    RETURN_IF_ERROR(CallCuda(cuda.device_get, &gpu.device, ordinal));
    RETURN_IF_ERROR(CallCuda(cuda.device_get_uuid, &uuid, gpu.device));
    RETURN_IF_ERROR(CallCuda(cuda.device_get_name, name, int{sizeof name - 1}, gpu.device));
    gpu.uuid = UuidText(uuid);
    gpu.name = name;
  }
  return gpus;
}

}  // namespace transcoded::nvidia
