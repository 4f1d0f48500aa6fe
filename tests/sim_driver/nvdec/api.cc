// libnvcuvid.so.1.

#include <thread>

#include "tests/sim_driver/cuda/not_simulated.h"
#include "tests/sim_driver/nvdec/codecs.h"
#include "tests/sim_driver/nvdec/decoder.h"
#include "tests/sim_driver/nvdec/parser.h"

namespace transcoded::sim {
namespace {

// A mutex around pushing and popping a context. Thread-safe.
struct ContextLock : Resource {
  static constexpr const char* kKind = "context lock";
  std::recursive_mutex mutex;
};

template <typename Body>
CUresult OnDecoder(const char* name, CUvideodecoder handle, Body body) {
  const CallScope call(name);
  const auto decoder = Find<Decoder>(handle);
  if (!decoder) return kInvalidHandle;
  std::unique_lock lock(DriverMutex());
  if (!decoder->has_context_lock() && !OwnerIsCurrent(*decoder)) return kInvalidContext;
  const Subject subject = decoder->subject();
  lock.unlock();
  SIM_TRY(Admit(decoder->context->gpu, subject));
  lock.lock();
  return body(*decoder);
}

CUresult CheckSequenceHeader(const CUVIDPARSERPARAMS& params) {
  const CUVIDEOFORMATEX* info = params.pExtVideoInfo;
  if (info == nullptr || info->format.seqhdr_data_length == 0) return CUDA_SUCCESS;
  const uint8_t first = info->raw_seqhdr_data[0];
  const bool nal =
      params.CodecType == cudaVideoCodec_H264 || params.CodecType == cudaVideoCodec_HEVC;
  if ((nal && first == 1) || (params.CodecType == cudaVideoCodec_AV1 && first == 0x81)) {
    return BadArgument("the sequence header is an avcC, hvcC or av1C record");
  }
  return CUDA_SUCCESS;
}

void WaitForEngine(CUvideodecoder handle, int index) {
  std::unique_lock lock(DriverMutex());
  const auto decoder = std::dynamic_pointer_cast<Decoder>(FindResource(handle));
  if (!decoder) return;
  const Clock::time_point ready_at = decoder->ReadyAt(index);
  lock.unlock();
  std::this_thread::sleep_until(ready_at);
}

}  // namespace

extern "C" {

CUresult cuvidGetDecoderCaps(CUVIDDECODECAPS* caps) {
  return InContext("cuvidGetDecoderCaps", [&](const auto& context) {
    FillDecoderCaps(GetGpu(context->gpu).card, *caps);
    return CUDA_SUCCESS;
  });
}

CUresult cuvidCreateDecoder(CUvideodecoder* handle, CUVIDDECODECREATEINFO* info) {
  const auto& area = info->display_area;
  const Subject subject{{area.right - area.left, area.bottom - area.top},
                        {static_cast<int>(info->ulWidth), static_cast<int>(info->ulHeight)},
                        TraitsOf(info->CodecType, info->bitDepthMinus8)};
  const auto create = [&](const auto& context) {
    const auto decoder = Create<Decoder>(context);
    const CUresult result = decoder->Open(*info);
    if (result != CUDA_SUCCESS) RemoveResource(*decoder);
    *handle = result == CUDA_SUCCESS ? decoder->handle : nullptr;
    return result;
  };
  return InContext("cuvidCreateDecoder", create, subject);
}

CUresult cuvidDestroyDecoder(CUvideodecoder handle) {
  return OnDecoder("cuvidDestroyDecoder", handle, [](Decoder& decoder) {
    decoder.Close();
    RemoveResource(decoder);
    return CUDA_SUCCESS;
  });
}

CUresult cuvidReconfigureDecoder(CUvideodecoder handle, CUVIDRECONFIGUREDECODERINFO* info) {
  return OnDecoder("cuvidReconfigureDecoder", handle,
                   [&](Decoder& decoder) { return decoder.Reconfigure(*info); });
}

CUresult cuvidDecodePicture(CUvideodecoder handle, CUVIDPICPARAMS* params) {
  return OnDecoder("cuvidDecodePicture", handle,
                   [&](Decoder& decoder) { return decoder.Decode(*params); });
}

CUresult cuvidGetDecodeStatus(CUvideodecoder handle, int index, CUVIDGETDECODESTATUS* status) {
  return OnDecoder("cuvidGetDecodeStatus", handle,
                   [&](Decoder& decoder) { return decoder.GetStatus(index, *status); });
}

CUresult cuvidMapVideoFrame64(CUvideodecoder handle, int index, CUdeviceptr* address,
                              unsigned* pitch, CUVIDPROCPARAMS* params) {
  WaitForEngine(handle, index);
  return OnDecoder("cuvidMapVideoFrame", handle,
                   [&](Decoder& decoder) { return decoder.Map(index, *params, *address, *pitch); });
}

CUresult cuvidUnmapVideoFrame64(CUvideodecoder handle, CUdeviceptr address) {
  return OnDecoder("cuvidUnmapVideoFrame", handle,
                   [&](Decoder& decoder) { return decoder.Unmap(address); });
}

CUresult cuvidCreateVideoParser(CUvideoparser* handle, CUVIDPARSERPARAMS* params) {
  const CallScope call("cuvidCreateVideoParser");
  const DecoderCodec* codec = FindDecoderCodec(params->CodecType);
  if (codec == nullptr || (params->bAnnexb && codec->type == cudaVideoCodec_AV1)) {
    return Refuse(kNotSupported, CurrentGpu(), "not_simulated", "this codec or framing");
  }
  if (params->ulErrorThreshold > 100) return BadArgument("ulErrorThreshold is over 100");
  SIM_TRY(CheckSequenceHeader(*params));
  *handle = Create<Parser>(nullptr, *codec, *params)->handle;
  return CUDA_SUCCESS;
}

CUresult cuvidParseVideoData(CUvideoparser handle, CUVIDSOURCEDATAPACKET* packet) {
  const CallScope call("cuvidParseVideoData");
  const auto parser = Find<Parser>(handle);
  if (!parser) return kInvalidHandle;
  if (packet->payload == nullptr && packet->payload_size > 0) return BadArgument("a null payload");
  return parser->Parse(*packet) ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

CUresult cuvidDestroyVideoParser(CUvideoparser handle) {
  const CallScope call("cuvidDestroyVideoParser");
  const auto parser = Find<Parser>(handle);
  if (!parser) return kInvalidHandle;
  RemoveResource(*parser);
  return CUDA_SUCCESS;
}

CUresult cuvidCtxLockCreate(CUvideoctxlock* handle, CUcontext context_handle) {
  const CallScope call("cuvidCtxLockCreate");
  const auto context = Find<Context>(context_handle);
  if (!context) return kInvalidContext;
  *handle = static_cast<CUvideoctxlock>(Create<ContextLock>(context)->handle);
  return CUDA_SUCCESS;
}

CUresult cuvidCtxLockDestroy(CUvideoctxlock handle) {
  const CallScope call("cuvidCtxLockDestroy");
  const auto lock = Find<ContextLock>(handle);
  if (!lock) return kInvalidHandle;
  RemoveResource(*lock);
  return CUDA_SUCCESS;
}

CUresult cuvidCtxLock(CUvideoctxlock handle, unsigned /*flags*/) {
  const CallScope call("cuvidCtxLock");
  const auto lock = Find<ContextLock>(handle);
  if (!lock) return kInvalidHandle;
  lock->mutex.lock();
  ContextStack().push_back(lock->context);
  return CUDA_SUCCESS;
}

CUresult cuvidCtxUnlock(CUvideoctxlock handle, unsigned /*flags*/) {
  const CallScope call("cuvidCtxUnlock");
  const auto lock = FindOwn<ContextLock>(handle);
  if (!lock) return kInvalidHandle;
  ContextStack().pop_back();
  lock->mutex.unlock();
  return CUDA_SUCCESS;
}

}  // extern "C"

SIM_NOT_SIMULATED(cuvidCreateVideoSource)
SIM_NOT_SIMULATED(cuvidCreateVideoSourceW)
SIM_NOT_SIMULATED(cuvidDestroyVideoSource)
SIM_NOT_SIMULATED(cuvidGetSourceAudioFormat)
SIM_NOT_SIMULATED(cuvidGetSourceVideoFormat)
SIM_NOT_SIMULATED(cuvidGetVideoSourceState)
SIM_NOT_SIMULATED(cuvidSetVideoSourceState)

}  // namespace transcoded::sim
