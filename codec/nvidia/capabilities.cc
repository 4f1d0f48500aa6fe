#include "codec/nvidia/capabilities.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "codec/nvidia/nvenc_handle.h"
#include "codec/nvidia/sdk_versions.h"
#include "codec/plan/plan.h"

namespace transcoded::nvidia {
namespace {

// How far it is worth asking about each codec.
struct NvdecCodec {
  const char* name;
  cudaVideoCodec codec;
  int max_depth;
  cudaVideoChromaFormat max_chroma;
};

constexpr NvdecCodec kNvdecCodecs[] = {
    {"h264", cudaVideoCodec_H264, 10, cudaVideoChromaFormat_422},
    {"hevc", cudaVideoCodec_HEVC, 12, cudaVideoChromaFormat_444},
    {"av1", cudaVideoCodec_AV1, 10, cudaVideoChromaFormat_420},
    {"vp9", cudaVideoCodec_VP9, 12, cudaVideoChromaFormat_420},
    {"vp8", cudaVideoCodec_VP8, 8, cudaVideoChromaFormat_420},
    {"mpeg1video", cudaVideoCodec_MPEG1, 8, cudaVideoChromaFormat_420},
    {"mpeg2video", cudaVideoCodec_MPEG2, 8, cudaVideoChromaFormat_420},
    {"mpeg4", cudaVideoCodec_MPEG4, 8, cudaVideoChromaFormat_420},
    {"mjpeg", cudaVideoCodec_JPEG, 8, cudaVideoChromaFormat_444},
    {"vc1", cudaVideoCodec_VC1, 8, cudaVideoChromaFormat_420}};

constexpr const char* kContainerHint =
    " (a container needs the \"video\" driver capability, and all of the host's GPUs)";

absl::Status AskAboutDecoder(CudaContext& context, const NvdecCodec& codec,
                             cudaVideoChromaFormat chroma, int depth, EngineCapabilities& found) {
  const std::optional<SurfaceFormat> surface = SurfaceFormatFor(codec.codec, chroma, depth);
  if (!surface) return absl::OkStatus();
  CUVIDDECODECAPS caps{};
  caps.eCodecType = codec.codec;
  caps.eChromaFormat = chroma;
  caps.nBitDepthMinus8 = depth - 8;
  RETURN_IF_ERROR(context.Call(Cuvid().get_caps, &caps));
  if (caps.bIsSupported == 0 || (caps.nOutputFormatMask & (1U << surface->nvdec)) == 0) {
    return absl::OkStatus();
  }
  found.engines = std::max({found.engines, 1, int{caps.nNumNVDECs}});
  found.formats.push_back(
      {.codec = codec.name,
       .bit_depth = depth,
       .chroma = surface->chroma,
       .least = {caps.nMinWidth, caps.nMinHeight},
       .greatest = {static_cast<int>(caps.nMaxWidth), static_cast<int>(caps.nMaxHeight)},
       .max_pixels = int64_t{caps.nMaxMBCount} * 256});
  return absl::OkStatus();
}

absl::Status AskAboutEncoder(NvencHandle& session, plan::VideoCodec codec, GUID guid,
                             EngineCapabilities& found) {
  absl::Status status;
  const auto ask = [&](NV_ENC_CAPS capability) {
    NV_ENC_CAPS_PARAM question{};
    question.version = NV_ENC_CAPS_PARAM_VER;
    question.capsToQuery = capability;
    int answer = 0;
    status.Update(
        session.Call("nvEncGetEncodeCaps", Nvenc()->nvEncGetEncodeCaps, guid, &question, &answer));
    return answer;
  };
  CodecSupport support{.codec = plan::NameOf(codec),
                       .least = {ask(NV_ENC_CAPS_WIDTH_MIN), ask(NV_ENC_CAPS_HEIGHT_MIN)},
                       .greatest = {ask(NV_ENC_CAPS_WIDTH_MAX), ask(NV_ENC_CAPS_HEIGHT_MAX)},
                       .max_b_frames = ask(NV_ENC_CAPS_NUM_MAX_BFRAMES),
                       // Not a mask: a card that can refer to each can refer to the middle one.
                       .b_frames_as_references = ask(NV_ENC_CAPS_SUPPORT_BFRAME_REF_MODE) != 0,
                       .lookahead = ask(NV_ENC_CAPS_SUPPORT_LOOKAHEAD) != 0,
                       .temporal_aq = ask(NV_ENC_CAPS_SUPPORT_TEMPORAL_AQ) != 0};
  support.max_pixels = int64_t{support.greatest.width} * support.greatest.height;
  found.engines = std::max({found.engines, 1, ask(NV_ENC_CAPS_NUM_ENCODER_ENGINES)});
  found.formats.push_back(support);
  if (codec != plan::VideoCodec::kH264 && ask(NV_ENC_CAPS_SUPPORT_10BIT_ENCODE) != 0) {
    support.bit_depth = 10;
    found.formats.push_back(support);
  }
  return status;
}

}  // namespace

const CodecSupport* EngineCapabilities::Find(std::string_view codec, int bit_depth, int chroma,
                                             plan::Size size) const {
  for (const CodecSupport& format : formats) {
    if (format.codec == codec && format.bit_depth == bit_depth && format.chroma == chroma &&
        size.width >= format.least.width && size.height >= format.least.height &&
        size.width <= format.greatest.width && size.height <= format.greatest.height &&
        int64_t{size.width} * size.height <= format.max_pixels) {
      return &format;
    }
  }
  return nullptr;
}

std::optional<cudaVideoCodec> NvdecCodecOf(std::string_view codec) {
  for (const NvdecCodec& known : kNvdecCodecs) {
    if (codec == known.name) return known.codec;
  }
  return std::nullopt;
}

absl::StatusOr<EngineCapabilities> QueryNvdec(CudaContext& context) {
  EngineCapabilities found;
  absl::Status refusal = Cuvid().library.status();
  const bool loaded = refusal.ok();
  for (const NvdecCodec& codec : kNvdecCodecs) {
    for (int chroma = cudaVideoChromaFormat_420; loaded && chroma <= codec.max_chroma; ++chroma) {
      for (int depth = 8; depth <= codec.max_depth; depth += 2) {
        const absl::Status asked = AskAboutDecoder(
            context, codec, static_cast<cudaVideoChromaFormat>(chroma), depth, found);
        if (!asked.ok() && !Is(asked, kDeviceError)) return asked;
        refusal.Update(asked);
      }
    }
  }
  if (found.formats.empty()) {
    found.detail =
        refusal.ok() ? "no NVDEC" : absl::StrCat("no NVDEC: ", refusal.message(), kContainerHint);
  }
  return found;
}

absl::StatusOr<EngineCapabilities> QueryNvenc(CudaContext& context,
                                              std::atomic<int>& open_sessions) {
  EngineCapabilities found;
  absl::StatusOr<std::unique_ptr<NvencHandle>> opened = NvencHandle::Open(context, open_sessions);
  if (Is(opened.status(), kDeviceError)) {
    found.detail = absl::StrCat("no NVENC: ", opened.status().message());
    return found;
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<NvencHandle> session, std::move(opened));
  uint32_t count = 0;
  RETURN_IF_ERROR(
      session->Call("nvEncGetEncodeGUIDCount", Nvenc()->nvEncGetEncodeGUIDCount, &count));
  std::vector<GUID> guids(count);
  RETURN_IF_ERROR(session->Call("nvEncGetEncodeGUIDs", Nvenc()->nvEncGetEncodeGUIDs, guids.data(),
                                count, &count));
  guids.resize(count);
  for (const plan::VideoCodec codec :
       {plan::VideoCodec::kH264, plan::VideoCodec::kHevc, plan::VideoCodec::kAv1}) {
    const std::optional<GUID> guid = NvencCodecOf(codec);
    const auto same = [&](const GUID& other) {
      return std::memcmp(&*guid, &other, sizeof other) == 0;
    };
    if (guid && std::any_of(guids.begin(), guids.end(), same)) {
      RETURN_IF_ERROR(AskAboutEncoder(*session, codec, *guid, found));
    }
  }
  return found;
}

}  // namespace transcoded::nvidia
