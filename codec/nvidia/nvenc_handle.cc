#include "codec/nvidia/nvenc_handle.h"

#include <chrono>
#include <thread>

#include "absl/strings/str_cat.h"

namespace transcoded::nvidia {
namespace {

// Below this, OUT_OF_MEMORY from opening a session is taken at its word.
constexpr size_t kAmpleFreeMemory = size_t{256} << 20;
constexpr std::chrono::seconds kLongestBusyTime(5);
constexpr std::chrono::milliseconds kBusyPause(1);

}  // namespace

absl::StatusOr<std::unique_ptr<NvencHandle>> NvencHandle::Open(CudaContext& context,
                                                               std::atomic<int>& open_sessions) {
  RETURN_IF_ERROR(Nvenc().status());
  NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS request{};
  request.version = NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS_VER;
  request.apiVersion = NVENCAPI_VERSION;
  request.deviceType = NV_ENC_DEVICE_TYPE_CUDA;
  request.device = context.handle();
  // Even a failed open can leave a handle, which must be destroyed.
  std::unique_ptr<NvencHandle> session(new NvencHandle(context, open_sessions));
  NVENCSTATUS result = NV_ENC_SUCCESS;
  RETURN_IF_ERROR(context.Run([&] {
    result = Nvenc()->nvEncOpenEncodeSessionEx(&request, &session->handle_);
    return absl::OkStatus();
  }));
  if (result == NV_ENC_SUCCESS) {
    session->counted_ = true;
    ++open_sessions;
    return session;
  }
  ASSIGN_OR_RETURN(const CudaContext::Memory memory, context.ReadMemory());
  if (result == NV_ENC_ERR_INCOMPATIBLE_CLIENT_KEY ||
      (result == NV_ENC_ERR_OUT_OF_MEMORY && memory.free >= kAmpleFreeMemory)) {
    return Error(kNoEncoderSession, "the driver allows no more NVENC sessions at once");
  }
  if (result == NV_ENC_ERR_NO_ENCODE_DEVICE || result == NV_ENC_ERR_UNSUPPORTED_DEVICE) {
    return Error(
        kDeviceError,
        "the card has no encoder, or this is a container with only some of the host's GPUs");
  }
  return context.Run([&] { return session->Check(result, "nvEncOpenEncodeSessionEx"); });
}

NvencHandle::~NvencHandle() {
  if (handle_ != nullptr) {
    // The handle is gone afterwards, so there is nothing to ask about a failure.
    const auto destroy = [&] {
      return Nvenc()->nvEncDestroyEncoder(handle_) == NV_ENC_SUCCESS
                 ? absl::OkStatus()
                 : Error(kDeviceError, "nvEncDestroyEncoder failed");
    };
    context_.Run(destroy).IgnoreError();
  }
  if (counted_) --open_sessions_;
}

absl::StatusOr<bool> NvencHandle::EncodePicture(NV_ENC_PIC_PARAMS& picture) {
  NVENCSTATUS result = NV_ENC_SUCCESS;
  RETURN_IF_ERROR(context_.Run([&] {
    const auto deadline = std::chrono::steady_clock::now() + kLongestBusyTime;
    while ((result = Nvenc()->nvEncEncodePicture(handle_, &picture)) == NV_ENC_ERR_ENCODER_BUSY &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(kBusyPause);
    }
    return result == NV_ENC_ERR_NEED_MORE_INPUT ? absl::OkStatus()
                                                : Check(result, "nvEncEncodePicture");
  }));
  return result == NV_ENC_SUCCESS;
}

absl::Status NvencHandle::Check(NVENCSTATUS result, const char* function) const {
  if (result == NV_ENC_SUCCESS) return absl::OkStatus();
  std::string message = absl::StrCat(function, " gave status ", result);
  const char* detail = counted_ ? Nvenc()->nvEncGetLastErrorString(handle_) : nullptr;
  if (detail != nullptr && *detail != '\0') absl::StrAppend(&message, ": ", detail);
  return Error(result == NV_ENC_ERR_DEVICE_NOT_EXIST ? kDeviceLost
               : result == NV_ENC_ERR_OUT_OF_MEMORY  ? kOutOfDeviceMemory
                                                     : kDeviceError,
               message);
}

}  // namespace transcoded::nvidia
