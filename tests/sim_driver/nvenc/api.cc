// libnvidia-encode.so.1.

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "tests/sim_driver/nvenc/capabilities.h"
#include "tests/sim_driver/nvenc/session.h"

namespace transcoded::sim {
namespace {

// What a call needs. Each level includes those before it.
enum Needs {
  kOnlySession,
  kCurrentContext,
  kInitializedEncoder,
  kFinishedOutput,  // And it may run beside a call on the submitting thread.
};

NVENCSTATUS AdmitEncoderCall(int gpu, const Subject& subject) {
  const Injection injection = AdmitCall(gpu, subject);
  constexpr NVENCSTATUS kResults[] = {NV_ENC_SUCCESS, NV_ENC_ERR_GENERIC,
                                      NV_ENC_ERR_DEVICE_NOT_EXIST, NV_ENC_ERR_OUT_OF_MEMORY};
  if (injection.kind != Injection::kError) return kResults[injection.kind];
  return injection.code <= NV_ENC_ERR_RESOURCE_NOT_MAPPED ? static_cast<NVENCSTATUS>(injection.code)
                                                          : NV_ENC_ERR_GENERIC;
}

template <typename Body>
NVENCSTATUS RunLocked(Session& session, Needs needs, Body body, Size size) {
  std::unique_lock lock(session.mutex);
  const Subject subject = size == Size{} ? session.subject() : Subject{size, size};
  lock.unlock();
  SIM_TRY(AdmitEncoderCall(session.context->gpu, subject));
  lock.lock();
  if (needs >= kInitializedEncoder && !session.initialized()) {
    return Refuse(NV_ENC_ERR_ENCODER_NOT_INITIALIZED, session.context->gpu, "resource_order",
                  "nvEncInitializeEncoder comes first");
  }
  return body(session);
}

template <typename Body>
NVENCSTATUS OnSession(const char* name, void* handle, Needs needs, Body body, Size size = {}) {
  const CallScope call(name);
  const auto session = Find<Session>(handle);
  if (!session) return NV_ENC_ERR_INVALID_ENCODERDEVICE;
  if (needs >= kCurrentContext && !OwnerIsCurrent(*session)) return NV_ENC_ERR_INVALID_DEVICE;
  if (needs == kFinishedOutput) return RunLocked(*session, needs, body, size);
  const NVENCSTATUS status = ++session->submitting_threads == 1
                                 ? RunLocked(*session, needs, body, size)
                                 : Refuse(NV_ENC_ERR_INVALID_CALL, session->context->gpu, "threads",
                                          "two threads are in one session");
  --session->submitting_threads;
  return status;
}

// For the calls that take one versioned structure.
template <typename Params, typename Body>
NVENCSTATUS WithParams(const char* name, void* handle, Params* params, uint32_t version, Body body,
                       Needs needs = kInitializedEncoder) {
  return OnSession(name, handle, needs, [&](Session& session) {
    SIM_TRY(CheckVersion(session.context->gpu, params, version));
    return body(session);
  });
}

template <typename Body>
NVENCSTATUS OnCodec(const char* name, void* handle, const GUID& guid, Body body) {
  return OnSession(name, handle, kOnlySession, [&](Session& session) {
    const EncoderCodec* codec = FindEncoderCodec(session.context->gpu, guid);
    return codec != nullptr ? body(session.context->gpu, *codec) : NV_ENC_ERR_UNSUPPORTED_PARAM;
  });
}

// Without `out`, only counts.
template <typename Items, typename Item>
NVENCSTATUS List(const Items& items, Item* out, uint32_t capacity, uint32_t* count) {
  *count = out != nullptr ? std::min<size_t>(items.size(), capacity) : items.size();
  if (out != nullptr) std::copy_n(items.begin(), *count, out);
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Open(NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS* params, void** handle) {
  const CallScope call("nvEncOpenEncodeSessionEx");
  *handle = nullptr;
  SIM_TRY(CheckVersion(CurrentGpu(), params, NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS_VER));
  if (!Speaks(params->apiVersion)) {
    return Refuse(NV_ENC_ERR_INVALID_VERSION, CurrentGpu(), "struct_version", "a wrong apiVersion");
  }
  if (params->deviceType != NV_ENC_DEVICE_TYPE_CUDA) {
    return Refuse(NV_ENC_ERR_UNSUPPORTED_DEVICE, CurrentGpu(), "invalid_argument", "not CUDA");
  }
  const auto context = Find<Context>(params->device);
  if (!context) return NV_ENC_ERR_INVALID_DEVICE;
  SIM_TRY(AdmitEncoderCall(context->gpu, {}));
  if (GetGpu(context->gpu).card.encoders == 0) return NV_ENC_ERR_UNSUPPORTED_DEVICE;
  std::optional<Claim> slot = Claim::Take(context->gpu, Asset::kEncoders, 1);
  LogEvent(slot ? "nvenc_open" : "nvenc_refused", context->gpu);
  if (!slot) return NV_ENC_ERR_OUT_OF_MEMORY;
  *handle = Create<Session>(context, std::move(*slot))->handle;
  return NV_ENC_SUCCESS;
}

// GStreamer does this with no current context.
NVENCSTATUS Destroy(void* handle) {
  return OnSession("nvEncDestroyEncoder", handle, kOnlySession, [](Session& session) {
    session.Close();
    RemoveResource(session);
    return NV_ENC_SUCCESS;
  });
}

NVENCSTATUS GetCodecs(void* handle, GUID* out, uint32_t capacity, uint32_t* count) {
  return OnSession("nvEncGetEncodeGUIDs", handle, kOnlySession, [&](Session& session) {
    return List(CodecGuids(GetGpu(session.context->gpu).card), out, capacity, count);
  });
}

NVENCSTATUS GetPresets(void* handle, GUID codec, GUID* out, uint32_t capacity, uint32_t* count) {
  return OnCodec("nvEncGetEncodePresetGUIDs", handle, codec, [&](int, const EncoderCodec&) {
    return List(PresetGuids(), out, capacity, count);
  });
}

NVENCSTATUS GetProfiles(void* handle, GUID guid, GUID* out, uint32_t capacity, uint32_t* count) {
  return OnCodec("nvEncGetEncodeProfileGUIDs", handle, guid, [&](int, const EncoderCodec& codec) {
    return List(ProfileGuids(codec.codec), out, capacity, count);
  });
}

NVENCSTATUS GetFormats(void* handle, GUID guid, NV_ENC_BUFFER_FORMAT* out, uint32_t capacity,
                       uint32_t* count) {
  return OnCodec("nvEncGetInputFormats", handle, guid, [&](int, const EncoderCodec& codec) {
    return List(InputFormats(codec.codec), out, capacity, count);
  });
}

NVENCSTATUS GetCaps(void* handle, GUID guid, NV_ENC_CAPS_PARAM* params, int* value) {
  return OnCodec("nvEncGetEncodeCaps", handle, guid, [&](int gpu, const EncoderCodec& codec) {
    SIM_TRY(CheckVersion(gpu, params, NV_ENC_CAPS_PARAM_VER));
    *value = Capability(GetGpu(gpu).card, codec, params->capsToQuery);
    return NV_ENC_SUCCESS;
  });
}

NVENCSTATUS GetPreset(void* handle, GUID guid, GUID preset, NV_ENC_TUNING_INFO tuning,
                      NV_ENC_PRESET_CONFIG* out) {
  return OnCodec("nvEncGetEncodePresetConfigEx", handle, guid, [&](int gpu, const auto& codec) {
    SIM_TRY(CheckVersion(gpu, out, NV_ENC_PRESET_CONFIG_VER));
    SIM_TRY(CheckVersion(gpu, &out->presetCfg, NV_ENC_CONFIG_VER));
    const int number = PresetNumber(gpu, preset, tuning);
    if (number == 0) return NV_ENC_ERR_INVALID_PARAM;
    out->presetCfg = PresetConfig(codec.codec, number, tuning);
    return NV_ENC_SUCCESS;
  });
}

NVENCSTATUS Initialize(void* handle, NV_ENC_INITIALIZE_PARAMS* params) {
  return OnSession("nvEncInitializeEncoder", handle, kCurrentContext,
                   [&](Session& session) { return session.Initialize(*params); },
                   {static_cast<int>(params->encodeWidth), static_cast<int>(params->encodeHeight)});
}

NVENCSTATUS Reconfigure(void* handle, NV_ENC_RECONFIGURE_PARAMS* params) {
  return OnSession("nvEncReconfigureEncoder", handle, kInitializedEncoder, [&](Session& session) {
    // This structure ends in flags, not in reserved fields.
    SIM_TRY(CheckVersion(session.context->gpu, &params->version, NV_ENC_RECONFIGURE_PARAMS_VER));
    return session.Reconfigure(*params);
  });
}

template <typename... Arguments>
NVENCSTATUS NotSimulated(Arguments... /*arguments*/) {
  return Refuse(NV_ENC_ERR_UNIMPLEMENTED, CurrentGpu(), "not_simulated", "this NVENC function");
}

void AddSessionFunctions(NV_ENCODE_API_FUNCTION_LIST& list) {
  list.nvEncOpenEncodeSessionEx = Open;
  list.nvEncDestroyEncoder = Destroy;
  list.nvEncGetEncodeGUIDs = GetCodecs;
  list.nvEncGetEncodeGUIDCount = [](void* h, uint32_t* n) { return GetCodecs(h, nullptr, 0, n); };
  list.nvEncGetEncodePresetGUIDs = GetPresets;
  list.nvEncGetEncodePresetCount = [](void* h, GUID codec, uint32_t* n) {
    return GetPresets(h, codec, nullptr, 0, n);
  };
  list.nvEncGetEncodePresetConfig = [](void* h, GUID codec, GUID preset,
                                       NV_ENC_PRESET_CONFIG* out) {
    return GetPreset(h, codec, preset, NV_ENC_TUNING_INFO_UNDEFINED, out);
  };
  list.nvEncGetEncodeProfileGUIDs = GetProfiles;
  list.nvEncGetEncodeProfileGUIDCount = [](void* h, GUID codec, uint32_t* count) {
    return GetProfiles(h, codec, nullptr, 0, count);
  };
  list.nvEncGetInputFormats = GetFormats;
  list.nvEncGetInputFormatCount = [](void* h, GUID codec, uint32_t* n) {
    return GetFormats(h, codec, nullptr, 0, n);
  };
  list.nvEncGetEncodeCaps = GetCaps;
  list.nvEncGetEncodePresetConfigEx = GetPreset;
  list.nvEncInitializeEncoder = Initialize;
  list.nvEncReconfigureEncoder = Reconfigure;
  list.nvEncGetLastErrorString = [](void*) { return "see SIM_LOG"; };
  list.nvEncSetIOCudaStreams = [](void* h, void* input, void* output) {
    return OnSession("nvEncSetIOCudaStreams", h, kInitializedEncoder,
                     [&](Session& s) { return s.SetStreams(input, output); });
  };
  list.nvEncGetSequenceParams = [](void* h, NV_ENC_SEQUENCE_PARAM_PAYLOAD* p) {
    // FFmpeg calls this one without a current context.
    return WithParams(
        "nvEncGetSequenceParams", h, p, NV_ENC_SEQUENCE_PARAM_PAYLOAD_VER,
        [&](Session& s) {
          return s.initialized() ? s.GetHeaders(*p)
                                 : Refuse(NV_ENC_ERR_ENCODER_NOT_INITIALIZED, s.context->gpu,
                                          "resource_order", "nvEncInitializeEncoder comes first");
        },
        kOnlySession);
  };
  list.nvEncEncodePicture = [](void* h, NV_ENC_PIC_PARAMS* p) {
    return WithParams("nvEncEncodePicture", h, p, NV_ENC_PIC_PARAMS_VER,
                      [&](Session& s) { return s.Submit(*p); });
  };
}

void AddInputFunctions(NV_ENCODE_API_FUNCTION_LIST& list) {
  list.nvEncRegisterResource = [](void* h, NV_ENC_REGISTER_RESOURCE* p) {
    return WithParams("nvEncRegisterResource", h, p, NV_ENC_REGISTER_RESOURCE_VER,
                      [&](Session& s) { return s.buffers().Register(*s.context, *p); });
  };
  list.nvEncUnregisterResource = [](void* h, void* resource) {
    return OnSession("nvEncUnregisterResource", h, kInitializedEncoder,
                     [&](Session& s) { return s.buffers().Unregister(resource); });
  };
  list.nvEncMapInputResource = [](void* h, NV_ENC_MAP_INPUT_RESOURCE* p) {
    return WithParams("nvEncMapInputResource", h, p, NV_ENC_MAP_INPUT_RESOURCE_VER,
                      [&](Session& s) { return s.buffers().Map(*p); });
  };
  list.nvEncUnmapInputResource = [](void* h, void* input) {
    return OnSession("nvEncUnmapInputResource", h, kFinishedOutput,
                     [&](Session& s) { return s.buffers().Unmap(input); });
  };
  list.nvEncCreateInputBuffer = [](void* h, NV_ENC_CREATE_INPUT_BUFFER* p) {
    return WithParams("nvEncCreateInputBuffer", h, p, NV_ENC_CREATE_INPUT_BUFFER_VER,
                      [&](Session& s) { return s.buffers().CreateInput(*p); });
  };
  list.nvEncLockInputBuffer = [](void* h, NV_ENC_LOCK_INPUT_BUFFER* p) {
    return WithParams("nvEncLockInputBuffer", h, p, NV_ENC_LOCK_INPUT_BUFFER_VER,
                      [&](Session& s) { return s.buffers().LockInput(*p); });
  };
  list.nvEncUnlockInputBuffer = [](void* h, void* input) {
    return OnSession("nvEncUnlockInputBuffer", h, kInitializedEncoder,
                     [&](Session& s) { return s.buffers().UnlockInput(input); });
  };
  list.nvEncDestroyInputBuffer = [](void* h, void* input) {
    return OnSession("nvEncDestroyInputBuffer", h, kInitializedEncoder,
                     [&](Session& s) { return s.buffers().DestroyInput(input); });
  };
}

// GStreamer's output thread locks each output as soon as it is submitted, and counts on this.
void AwaitOutput(void* handle) {
  const CallScope call("nvEncLockBitstream");
  const auto session = Find<Session>(handle);
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(30);
  while (session && Clock::now() < deadline) {
    if (const std::lock_guard lock(session->mutex); !session->AwaitsSubmitter()) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void AddOutputFunctions(NV_ENCODE_API_FUNCTION_LIST& list) {
  list.nvEncCreateBitstreamBuffer = [](void* h, NV_ENC_CREATE_BITSTREAM_BUFFER* p) {
    return WithParams("nvEncCreateBitstreamBuffer", h, p, NV_ENC_CREATE_BITSTREAM_BUFFER_VER,
                      [&](Session& s) { return s.buffers().CreateOutput(*p); });
  };
  list.nvEncLockBitstream = [](void* h, NV_ENC_LOCK_BITSTREAM* p) {
    AwaitOutput(h);
    return WithParams(
        "nvEncLockBitstream", h, p, NV_ENC_LOCK_BITSTREAM_VER,
        [&](Session& s) { return s.Lock(*p); }, kFinishedOutput);
  };
  list.nvEncUnlockBitstream = [](void* h, void* output) {
    return OnSession("nvEncUnlockBitstream", h, kFinishedOutput,
                     [&](Session& s) { return s.buffers().UnlockOutput(output); });
  };
  list.nvEncDestroyBitstreamBuffer = [](void* h, void* output) {
    return OnSession("nvEncDestroyBitstreamBuffer", h, kInitializedEncoder,
                     [&](Session& s) { return s.buffers().DestroyOutput(output); });
  };
}

void AddOtherFunctions(NV_ENCODE_API_FUNCTION_LIST& list) {
  list.nvEncOpenEncodeSession = NotSimulated;
  list.nvEncGetEncodeStats = NotSimulated;
  list.nvEncGetSequenceParamEx = NotSimulated;
  list.nvEncRegisterAsyncEvent = NotSimulated;
  list.nvEncUnregisterAsyncEvent = NotSimulated;
  list.nvEncInvalidateRefFrames = NotSimulated;
  list.nvEncCreateMVBuffer = NotSimulated;
  list.nvEncDestroyMVBuffer = NotSimulated;
  list.nvEncRunMotionEstimationOnly = NotSimulated;
}

}  // namespace
}  // namespace transcoded::sim

NVENCSTATUS NvEncodeAPIGetMaxSupportedVersion(uint32_t* version) {
  namespace sim = transcoded::sim;
  *version = NVENCAPI_MAJOR_VERSION << 4 | NVENCAPI_MINOR_VERSION;
  if (const char* claimed = std::getenv("SIM_NVENC_VERSION")) {
    const int tenths = static_cast<int>(std::lround(sim::ParseNumber(claimed) * 10));
    *version = tenths / 10 << 4 | tenths % 10;
  }
  return NV_ENC_SUCCESS;
}

NVENCSTATUS NvEncodeAPICreateInstance(NV_ENCODE_API_FUNCTION_LIST* list) {
  namespace sim = transcoded::sim;
  const sim::CallScope call("NvEncodeAPICreateInstance");
  SIM_TRY(sim::CheckVersion(sim::kNoGpu, list, NV_ENCODE_API_FUNCTION_LIST_VER));
  sim::AddSessionFunctions(*list);
  sim::AddInputFunctions(*list);
  sim::AddOutputFunctions(*list);
  sim::AddOtherFunctions(*list);
  return NV_ENC_SUCCESS;
}
