#include "codec/nvidia/nvenc_session.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "codec/media/bitstream.h"
#include "codec/stage/picture.h"

namespace transcoded::nvidia {
namespace {

constexpr uint32_t kMostHeaderBytes = 1024;

std::optional<CodecSupport> SupportFor(const CudaGpu& gpu, const plan::EncoderSettings& settings) {
  const EngineCapabilities nvenc = gpu.nvenc().value_or(EngineCapabilities{});
  const CodecSupport* support =
      nvenc.Find(plan::NameOf(settings.codec), settings.bit_depth, 420, settings.size);
  return support != nullptr ? std::optional(*support) : std::nullopt;
}

std::string Describe(const plan::EncoderSettings& settings) {
  return absl::StrFormat("%s at %dx%d, %d bit", plan::NameOf(settings.codec), settings.size.width,
                         settings.size.height, settings.bit_depth);
}

// The level is checked where the driver was told one: whenever the user names it, and always in
// AV1.
absl::Status CheckDeclaredLevel(const plan::EncoderSettings& settings, media::Bytes headers) {
  if (settings.level == 0 && settings.codec != plan::VideoCodec::kAv1) return absl::OkStatus();
  const std::optional<int> declared = media::DeclaredLevel(
      avcodec_descriptor_get_by_name(plan::NameOf(settings.codec))->id, headers);
  if (!declared) return Error(kDeviceError, "its header declares no level");
  if (std::ranges::count(plan::PossibleLevels(settings), *declared, &plan::Level::tenths) > 0) {
    return absl::OkStatus();
  }
  return Error(kDeviceError, "its header declares level " + plan::LevelName(*declared));
}

}  // namespace

absl::StatusOr<std::unique_ptr<NvencSession>> NvencSession::Acquire(
    CudaGpu& gpu, const plan::EncoderSettings& settings) {
  const std::optional<CodecSupport> support = SupportFor(gpu, settings);
  if (!support) return absl::UnimplementedError("this GPU does not encode " + Describe(settings));
  if (std::unique_ptr<NvencSession> idle = gpu.idle_encoders().Take(
          [&](const NvencSession& other) { return other.settings_ == settings; });
      idle && support->session_reuse) {
    const absl::Status reset = idle->Reset();
    if (reset.ok()) return idle;
    if (Is(reset, kDeviceError)) {
      gpu.ReportFault({DriverFault::kEncoderRefusal, std::string(reset.message()),
                       FeatureName(Feature::kSessionReuse, plan::NameOf(settings.codec))});
    }
  }
  return gpu.WithRoom([&] { return Create(gpu, settings, *support); });
}

void NvencSession::Release(CudaGpu& gpu, std::unique_ptr<NvencSession> session) {
  if (SupportFor(gpu, session->settings_).value_or(CodecSupport{}).session_reuse) {
    gpu.idle_encoders().Put(std::move(session));
  }
}

absl::StatusOr<std::unique_ptr<NvencSession>> NvencSession::Create(
    CudaGpu& gpu, const plan::EncoderSettings& settings, const CodecSupport& support) {
  ASSIGN_OR_RETURN(std::unique_ptr<NvencHandle> handle,
                   NvencHandle::Open(gpu.context(), gpu.open_encoders()));
  std::unique_ptr<NvencSession> session(new NvencSession(std::move(handle), settings));
  const absl::Status initialized = session->Initialize(support);
  // The card is well, and objects to something that neither it nor its documents told of.
  if (Is(initialized, kDeviceError)) {
    const std::string refusal =
        absl::StrCat("NVENC refused ", Describe(settings), ": ", initialized.message());
    gpu.ReportFault({DriverFault::kEncoderRefusal, refusal});
    return absl::UnimplementedError(refusal);
  }
  RETURN_IF_ERROR(initialized);
  for (int i = 0; i < session->config_.tools.Buffers(); ++i) RETURN_IF_ERROR(session->AddSlot());
  return session;
}

absl::Status NvencSession::Initialize(const CodecSupport& support) {
  ASSIGN_OR_RETURN(config_, MakeNvencConfig(*handle_, settings_, support));
  NV_ENC_INITIALIZE_PARAMS parameters = config_.Parameters();
  RETURN_IF_ERROR(
      handle_->Call("nvEncInitializeEncoder", Nvenc()->nvEncInitializeEncoder, &parameters));
  needs_end_ = true;
  ASSIGN_OR_RETURN(stream_,
                   CudaOwned<CUstream>::Make(handle_->context(), Cuda().stream_destroy,
                                             Cuda().stream_create, CU_STREAM_NON_BLOCKING));
  stream_handle_ = stream_.get();
  RETURN_IF_ERROR(handle_->Call("nvEncSetIOCudaStreams", Nvenc()->nvEncSetIOCudaStreams,
                                &stream_handle_, &stream_handle_));
  return ReadHeaders();
}

NvencSession::~NvencSession() {
  // The driver wants the stream ended and drained, and every buffer gone, before it closes. If a
  // step fails, the rest are still worth trying.
  if (needs_end_) EndStream().IgnoreError();
  while (outputs() > 0 && Collect().ok()) {
  }
  for (Slot& slot : slots_) {
    absl::Status status = Unmap(slot);
    if (slot.registered != nullptr) {
      status.Update(handle_->Call("nvEncUnregisterResource", Nvenc()->nvEncUnregisterResource,
                                  slot.registered));
    }
    if (slot.output != nullptr) {
      status.Update(handle_->Call("nvEncDestroyBitstreamBuffer",
                                  Nvenc()->nvEncDestroyBitstreamBuffer, slot.output));
    }
  }
  // The inputs outlive the session, in case it is still reading one.
  handle_.reset();
}

std::vector<std::string> NvencSession::Features() const {
  const char* codec = plan::NameOf(settings_.codec);
  const plan::NvencTools& tools = config_.tools;
  const std::pair<bool, Feature> candidates[] = {{true, Feature::kEncoding},
                                                 {tools.b_frames > 0, Feature::kBFrames},
                                                 {tools.lookahead > 0, Feature::kLookahead},
                                                 {tools.low_latency, Feature::kLowLatency},
                                                 {reused_, Feature::kSessionReuse}};
  std::vector<std::string> names;
  for (const auto& [used, feature] : candidates) {
    if (used) names.push_back(FeatureName(feature, codec));
  }
  if (settings_.bit_depth > 8)
    names.push_back(FeatureName(Feature::kEncoding, codec, settings_.bit_depth));
  return names;
}

AVPixelFormat NvencSession::input_format() const {
  return settings_.bit_depth > 8 ? AV_PIX_FMT_P010 : AV_PIX_FMT_NV12;
}

NV_ENC_BUFFER_FORMAT NvencSession::BufferFormat() const {
  return settings_.bit_depth > 8 ? NV_ENC_BUFFER_FORMAT_YUV420_10BIT : NV_ENC_BUFFER_FORMAT_NV12;
}

int NvencSession::Pitch() const {
  return stage::Picture::Packed(input_format(), settings_.size, 0).pitch[0];
}

absl::Status NvencSession::AddSlot() {
  ASSIGN_OR_RETURN(
      std::unique_ptr<GpuBuffer> input,
      GpuBuffer::Allocate(handle_->context(), GpuBuffer::Kind::kDevice,
                          stage::Picture::PackedBytes(input_format(), settings_.size)));
  Slot& slot = slots_.emplace_back(Slot{std::move(input)});

  NV_ENC_REGISTER_RESOURCE resource{};
  resource.version = NV_ENC_REGISTER_RESOURCE_VER;
  resource.resourceType = NV_ENC_INPUT_RESOURCE_TYPE_CUDADEVICEPTR;
  resource.resourceToRegister = reinterpret_cast<void*>(slot.input->address());
  resource.width = settings_.size.width;
  resource.height = settings_.size.height;
  resource.pitch = Pitch();
  resource.bufferFormat = BufferFormat();
  resource.bufferUsage = NV_ENC_INPUT_IMAGE;
  RETURN_IF_ERROR(
      handle_->Call("nvEncRegisterResource", Nvenc()->nvEncRegisterResource, &resource));
  slot.registered = resource.registeredResource;

  NV_ENC_CREATE_BITSTREAM_BUFFER output{};
  output.version = NV_ENC_CREATE_BITSTREAM_BUFFER_VER;
  RETURN_IF_ERROR(
      handle_->Call("nvEncCreateBitstreamBuffer", Nvenc()->nvEncCreateBitstreamBuffer, &output));
  slot.output = output.bitstreamBuffer;
  return absl::OkStatus();
}

absl::Status NvencSession::Reset() {
  NV_ENC_RECONFIGURE_PARAMS request{};
  request.version = NV_ENC_RECONFIGURE_PARAMS_VER;
  request.reInitEncodeParams = config_.Parameters();
  // Forgets the last job's references and its rate control.
  request.resetEncoder = 1;
  request.forceIDR = 1;
  RETURN_IF_ERROR(
      handle_->Call("nvEncReconfigureEncoder", Nvenc()->nvEncReconfigureEncoder, &request));
  submitted_ = released_ = collected_ = 0;
  needs_end_ = reused_ = true;
  return ReadHeaders();
}

absl::Status NvencSession::ReadHeaders() {
  headers_.resize(kMostHeaderBytes);
  uint32_t size = 0;
  NV_ENC_SEQUENCE_PARAM_PAYLOAD request{};
  request.version = NV_ENC_SEQUENCE_PARAM_PAYLOAD_VER;
  request.spsppsBuffer = headers_.data();
  request.inBufferSize = kMostHeaderBytes;
  request.outSPSPPSPayloadSize = &size;
  RETURN_IF_ERROR(
      handle_->Call("nvEncGetSequenceParams", Nvenc()->nvEncGetSequenceParams, &request));
  headers_.resize(std::min(size, kMostHeaderBytes));
  return CheckDeclaredLevel(settings_, headers_);
}

absl::Status NvencSession::Submit(int64_t pts, bool keyframe) {
  Slot& slot = slots_[submitted_ % slots_.size()];
  NV_ENC_MAP_INPUT_RESOURCE mapping{};
  mapping.version = NV_ENC_MAP_INPUT_RESOURCE_VER;
  mapping.registeredResource = slot.registered;
  RETURN_IF_ERROR(handle_->Call("nvEncMapInputResource", Nvenc()->nvEncMapInputResource, &mapping));
  slot.mapped = mapping.mappedResource;

  NV_ENC_PIC_PARAMS picture{};
  picture.version = NV_ENC_PIC_PARAMS_VER;
  picture.inputBuffer = slot.mapped;
  picture.bufferFmt = mapping.mappedBufferFmt;
  picture.inputWidth = settings_.size.width;
  picture.inputHeight = settings_.size.height;
  picture.inputPitch = Pitch();
  picture.outputBitstream = slot.output;
  picture.pictureStruct = NV_ENC_PIC_STRUCT_FRAME;
  picture.frameIdx = static_cast<uint32_t>(submitted_);
  picture.inputTimeStamp = static_cast<uint64_t>(pts);
  if (keyframe) picture.encodePicFlags = NV_ENC_PIC_FLAG_FORCEIDR;
  ASSIGN_OR_RETURN(const bool releases, handle_->EncodePicture(picture));
  ++submitted_;
  // Success releases everything but the pictures that lookahead is still studying.
  if (releases) released_ = submitted_ - std::min<size_t>(submitted_, config_.tools.lookahead);
  return absl::OkStatus();
}

absl::Status NvencSession::EndStream() {
  NV_ENC_PIC_PARAMS end{};
  end.version = NV_ENC_PIC_PARAMS_VER;
  end.encodePicFlags = NV_ENC_PIC_FLAG_EOS;
  needs_end_ = false;
  RETURN_IF_ERROR(handle_->EncodePicture(end).status());
  released_ = submitted_;
  return absl::OkStatus();
}

absl::StatusOr<media::PacketPtr> NvencSession::Collect() {
  Slot& slot = slots_[collected_ % slots_.size()];
  NV_ENC_LOCK_BITSTREAM lock{};
  lock.version = NV_ENC_LOCK_BITSTREAM_VER;
  lock.outputBitstream = slot.output;
  RETURN_IF_ERROR(handle_->Call("nvEncLockBitstream", Nvenc()->nvEncLockBitstream, &lock));
  ++collected_;
  absl::StatusOr<media::PacketPtr> packet = media::PacketOf(
      {static_cast<const uint8_t*>(lock.bitstreamBufferPtr), lock.bitstreamSizeInBytes});
  RETURN_IF_ERROR(
      handle_->Call("nvEncUnlockBitstream", Nvenc()->nvEncUnlockBitstream, slot.output));
  // Input n is free once output n is done, even where that output shows another picture.
  RETURN_IF_ERROR(Unmap(slot));
  RETURN_IF_ERROR(packet.status());
  (*packet)->pts = static_cast<int64_t>(lock.outputTimeStamp);
  if (lock.pictureType == NV_ENC_PIC_TYPE_IDR) (*packet)->flags |= AV_PKT_FLAG_KEY;
  return packet;
}

absl::Status NvencSession::Unmap(Slot& slot) {
  if (slot.mapped == nullptr) return absl::OkStatus();
  return handle_->Call("nvEncUnmapInputResource", Nvenc()->nvEncUnmapInputResource,
                       std::exchange(slot.mapped, nullptr));
}

}  // namespace transcoded::nvidia
