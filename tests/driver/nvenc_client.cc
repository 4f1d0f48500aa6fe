#include "tests/driver/nvenc_client.h"

#include <algorithm>
#include <utility>

namespace transcoded::driver_test {
namespace {

template <typename HevcConfig>
void SetTenBits(HevcConfig& hevc) {
  if constexpr (requires { hevc.inputBitDepth; }) {
    hevc.inputBitDepth = hevc.outputBitDepth = static_cast<decltype(hevc.inputBitDepth)>(10);
  } else {
    hevc.pixelBitDepthMinus8 = 2;
  }
}

}  // namespace

NvencClient::NvencClient(Gpu& gpu, const GUID& codec) : gpu_(gpu) {
  api.version = NV_ENCODE_API_FUNCTION_LIST_VER;
  open_status = nvEncodeApiCreateInstance(&api);
  if (open_status != 0) return;
  NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS open = {.version = NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS_VER,
                                               .deviceType = NV_ENC_DEVICE_TYPE_CUDA,
                                               .device = gpu.context,
                                               .apiVersion = NVENCAPI_VERSION};
  open_status = api.nvEncOpenEncodeSessionEx(&open, &session);
  if (open_status != 0) return;

  params.version = NV_ENC_INITIALIZE_PARAMS_VER;
  params.encodeGUID = codec;
  params.presetGUID = NV_ENC_PRESET_P4_GUID;
  params.tuningInfo = NV_ENC_TUNING_INFO_HIGH_QUALITY;
  params.encodeWidth = params.maxEncodeWidth = 320;
  params.encodeHeight = params.maxEncodeHeight = 180;
  params.frameRateNum = 25;
  params.frameRateDen = 1;
  params.enablePTD = 1;
  params.encodeConfig = &config;
  NV_ENC_PRESET_CONFIG preset = {.version = NV_ENC_PRESET_CONFIG_VER};
  preset.presetCfg.version = NV_ENC_CONFIG_VER;
  EXPECT_DRIVER_OK(api.nvEncGetEncodePresetConfigEx(session, codec, params.presetGUID,
                                                    params.tuningInfo, &preset));
  config = preset.presetCfg;
  config.frameIntervalP = 1;
  config.rcParams.rateControlMode = NV_ENC_PARAMS_RC_VBR;
  config.rcParams.averageBitRate = config.rcParams.vbvBufferSize = 0;
  config.rcParams.targetQuality = 20;
}

NvencClient::~NvencClient() {
  if (session == nullptr) return;
  if (!flushed_) Finish();
  for (const auto& slot : slots_) {
    if (slot->mapped) EXPECT_DRIVER_OK(api.nvEncUnmapInputResource(session, slot->mapped));
    EXPECT_DRIVER_OK(api.nvEncUnregisterResource(session, slot->registered));
    EXPECT_DRIVER_OK(api.nvEncDestroyBitstreamBuffer(session, slot->output));
  }
  EXPECT_DRIVER_OK(api.nvEncDestroyEncoder(session));
}

void NvencClient::UseTenBits() {
  format_ = NV_ENC_BUFFER_FORMAT_YUV420_10BIT;
  config.profileGUID = NV_ENC_HEVC_PROFILE_MAIN10_GUID;
  SetTenBits(config.encodeCodecConfig.hevcConfig);
}

int NvencClient::Initialize() {
  if (const int result = api.nvEncInitializeEncoder(session, &params)) return result;
  return api.nvEncSetIOCudaStreams(session, &gpu_.stream, &gpu_.stream);
}

int NvencClient::Reset() {
  NV_ENC_RECONFIGURE_PARAMS change = {.version = NV_ENC_RECONFIGURE_PARAMS_VER};
  change.reInitEncodeParams = params;
  change.resetEncoder = change.forceIDR = 1;
  if (const int result = api.nvEncReconfigureEncoder(session, &change)) return result;
  next_frame_ = 0;
  packets.clear();
  types.clear();
  answers.clear();
  return 0;
}

Image NvencClient::Frame(int number) const {
  return MakeImage(params.encodeWidth, params.encodeHeight, number,
                   format_ == NV_ENC_BUFFER_FORMAT_NV12 ? "yuv420p" : "yuv420p10");
}

NvencClient::Slot& NvencClient::IdleSlot(const Image& image) {
  for (const auto& slot : slots_) {
    if (slot->mapped == nullptr && slot->memory.size == image.bytes.size()) return *slot;
  }
  Slot& slot = *slots_.emplace_back(std::make_unique<Slot>(image.bytes.size()));
  NV_ENC_REGISTER_RESOURCE resource = {.version = NV_ENC_REGISTER_RESOURCE_VER,
                                       .resourceType = NV_ENC_INPUT_RESOURCE_TYPE_CUDADEVICEPTR};
  resource.width = image.width;
  resource.height = image.height;
  resource.pitch = image.width * image.sample_bytes;
  resource.resourceToRegister = reinterpret_cast<void*>(slot.memory.address);
  resource.bufferFormat = format_;
  EXPECT_DRIVER_OK(api.nvEncRegisterResource(session, &resource));
  slot.registered = resource.registeredResource;
  NV_ENC_CREATE_BITSTREAM_BUFFER output = {.version = NV_ENC_CREATE_BITSTREAM_BUFFER_VER};
  EXPECT_DRIVER_OK(api.nvEncCreateBitstreamBuffer(session, &output));
  slot.output = output.bitstreamBuffer;
  return slot;
}

NvencClient::Slot& NvencClient::Prepare() {
  const Image image = Frame(next_frame_);
  Slot& slot = IdleSlot(image);
  EXPECT_DRIVER_OK(
      cuMemcpyHtoDAsync(slot.memory.address, image.bytes.data(), image.bytes.size(), gpu_.stream));
  NV_ENC_MAP_INPUT_RESOURCE map = {.version = NV_ENC_MAP_INPUT_RESOURCE_VER};
  map.registeredResource = slot.registered;
  EXPECT_DRIVER_OK(api.nvEncMapInputResource(session, &map));
  slot.mapped = map.mappedResource;
  return slot;
}

int NvencClient::Submit(Slot& slot, unsigned flags) {
  NV_ENC_PIC_PARAMS picture = {.version = NV_ENC_PIC_PARAMS_VER};
  picture.inputWidth = params.encodeWidth;
  picture.inputHeight = params.encodeHeight;
  picture.encodePicFlags = flags;
  picture.inputTimeStamp = picture.frameIdx = next_frame_;
  picture.inputBuffer = slot.mapped;
  picture.outputBitstream = slot.output;
  picture.bufferFmt = format_;
  picture.pictureStruct = NV_ENC_PIC_STRUCT_FRAME;
  if (adjust_picture) adjust_picture(picture);
  const int result = api.nvEncEncodePicture(session, &picture);
  if (result != NV_ENC_SUCCESS && result != NV_ENC_ERR_NEED_MORE_INPUT) return result;
  answers += result == NV_ENC_SUCCESS ? '+' : '.';
  submitted.push_back(&slot);
  ++next_frame_;
  flushed_ = false;
  return result;
}

int NvencClient::Collect() {
  Slot& slot = *submitted.front();
  NV_ENC_LOCK_BITSTREAM lock = {.version = NV_ENC_LOCK_BITSTREAM_VER};
  lock.outputBitstream = slot.output;
  if (const int result = api.nvEncLockBitstream(session, &lock)) return result;
  const auto* bytes = static_cast<const uint8_t*>(lock.bitstreamBufferPtr);
  packets.push_back(
      {{bytes, bytes + lock.bitstreamSizeInBytes}, static_cast<int64_t>(lock.outputTimeStamp)});
  types += "PBiI?"[std::min<int>(lock.pictureType, 4)];
  submitted.pop_front();
  EXPECT_DRIVER_OK(api.nvEncUnlockBitstream(session, slot.output));
  return api.nvEncUnmapInputResource(session, std::exchange(slot.mapped, nullptr));
}

void NvencClient::Encode(int frames) {
  const size_t held_back = config.rcParams.enableLookahead ? config.rcParams.lookaheadDepth : 0;
  while (frames-- > 0) {
    const int result = Submit(Prepare());
    if (result == NV_ENC_ERR_NEED_MORE_INPUT || !EXPECT_DRIVER_OK(result)) continue;
    while (submitted.size() > held_back && EXPECT_DRIVER_OK(Collect())) continue;
  }
}

void NvencClient::Finish() {
  NV_ENC_PIC_PARAMS end = {.version = NV_ENC_PIC_PARAMS_VER};
  end.encodePicFlags = NV_ENC_PIC_FLAG_EOS;
  EXPECT_DRIVER_OK(api.nvEncEncodePicture(session, &end));
  flushed_ = true;
  while (!submitted.empty() && EXPECT_DRIVER_OK(Collect())) continue;
}

Bytes NvencClient::SequenceParams() {
  Bytes bytes(1024);
  uint32_t size = 0;
  NV_ENC_SEQUENCE_PARAM_PAYLOAD payload = {.version = NV_ENC_SEQUENCE_PARAM_PAYLOAD_VER};
  payload.inBufferSize = bytes.size();
  payload.spsppsBuffer = bytes.data();
  payload.outSPSPPSPayloadSize = &size;
  api.nvEncGetSequenceParams(session, &payload);  // A failure leaves the size at 0.
  bytes.resize(size);
  return bytes;
}

double NvencClient::Quality(cudaVideoCodec codec) const {
  const std::vector<Image> images = DecodeInSoftware(codec, packets).images;
  if (std::ssize(images) != next_frame_) return 0;
  double lowest = 99;
  for (int i = 0; i < next_frame_; ++i) {
    lowest = std::min(lowest, images[i].timestamp == i ? Psnr(images[i], Frame(i)) : 0);
  }
  return lowest;
}

}  // namespace transcoded::driver_test
