#include "server/worker/devices.h"

#include <cstdlib>

#include "absl/strings/str_join.h"
#include "codec/chain/cuda_encoders.h"
#include "codec/nvidia/gpu.h"
#include "codec/nvidia/nvdec_session.h"
#include "codec/nvidia/nvenc_session.h"
#include "codec/nvidia/nvml.h"
#include "codec/self_test/self_test.h"
#include "server/common/codec_proto/from_proto.h"
#include "server/common/control/failure.h"

namespace transcoded::worker {
namespace {

namespace v1 = transcode::v1;
namespace wire = transcode::worker;

void AddFormats(const nvidia::EngineCapabilities& engine,
                google::protobuf::RepeatedPtrField<v1::CodecSupport>& to) {
  for (const nvidia::CodecSupport& format : engine.formats) {
    v1::CodecSupport& entry = *to.Add();
    entry.set_codec(format.codec);
    entry.set_bit_depth(format.bit_depth);
    entry.set_chroma(format.chroma);
    entry.set_min_width(format.least.width);
    entry.set_min_height(format.least.height);
    entry.set_max_width(format.greatest.width);
    entry.set_max_height(format.greatest.height);
    entry.set_max_pixels(format.max_pixels);
  }
}

absl::StatusOr<std::unique_ptr<nvidia::CudaGpu>> OpenGpu(const std::string& uuid,
                                                         const wire::Verdicts& verdicts,
                                                         bool decode_gpu,
                                                         const control::ControlSocket& socket) {
  const auto tell_daemon = [&socket, decode_gpu](const nvidia::DriverFault& fault) {
    wire::Event event;
    wire::DriverFault& told = *event.mutable_driver_fault();
    told.set_kind(fault.kind);
    told.set_detail(control::ValidUtf8(fault.detail));
    told.set_feature(fault.feature);
    told.set_on_decode_gpu(decode_gpu);
    // A closed socket is the command loop's to notice.
    socket.Send(event).IgnoreError();
  };
  ASSIGN_OR_RETURN(std::unique_ptr<nvidia::CudaGpu> gpu, nvidia::CudaGpu::Open(uuid, tell_daemon));
  gpu->SetVerdicts(codec_proto::VerdictsOf(verdicts));
  return gpu;
}

std::vector<chain::EncoderKind> EncodersOf(const wire::RunTask& task) {
  using enum chain::EncoderKind;
  std::vector<chain::EncoderKind> encoders;
  for (const int encoder : task.encoders()) {
    encoders.push_back(encoder == v1::ENCODER_NVENC  ? kNvenc
                       : encoder == v1::ENCODER_CUDA ? kCuda
                                                     : kSoftware);
  }
  return encoders;
}

}  // namespace

Devices::Devices() = default;
Devices::~Devices() = default;

absl::StatusOr<std::unique_ptr<Devices>> Devices::Open(const wire::Start& start,
                                                       const control::ControlSocket& socket) {
  std::unique_ptr<Devices> devices(new Devices);
  if (start.gpu_uuid().empty()) return devices;
  const bool two = !start.decode_gpu_uuid().empty();
  const std::string visible = start.gpu_uuid() + (two ? "," + start.decode_gpu_uuid() : "");
  setenv("CUDA_VISIBLE_DEVICES", visible.c_str(), 1);
  // Streams share 8 queues by default, where one's short kernels wait behind another's wavefront.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);

  ASSIGN_OR_RETURN(devices->gpu_, OpenGpu(start.gpu_uuid(), start.verdicts(), false, socket));
  if (start.self_test())
    RETURN_IF_ERROR(
        self_test::QuickSelfTest(*devices->gpu_, codec_proto::VerdictsOf(start.verdicts())));
  if (two) {
    ASSIGN_OR_RETURN(devices->second_gpu_,
                     OpenGpu(start.decode_gpu_uuid(), start.decode_gpu_verdicts(), true, socket));
    ASSIGN_OR_RETURN(devices->peer_access_, devices->second_gpu_->EnablePeerAccess(*devices->gpu_));
  }
  ASSIGN_OR_RETURN(const nvidia::CudaContext::Memory memory, devices->gpu_->context().ReadMemory());
  devices->total_memory_ = static_cast<int64_t>(memory.total);
  RETURN_IF_ERROR(nvidia::CallCuda(nvidia::Cuda().device_get_attribute, &devices->multiprocessors_,
                                   CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                   devices->gpu_->identity().device));
  const MutexLock lock(devices->mutex_);
  devices->free_memory_ = static_cast<int64_t>(memory.free);
  return devices;
}

wire::Ready Devices::Describe() const {
  wire::Ready ready;
  if (!gpu_) {
    ready.set_name("software");
    return ready;
  }
  const nvidia::EngineCapabilities nvdec = decode_gpu()->nvdec();
  const std::optional<nvidia::EngineCapabilities> known = gpu_->nvenc();
  const nvidia::EngineCapabilities nvenc =
      known.value_or(nvidia::EngineCapabilities{.detail = "no NVENC session is free yet"});
  ready.set_name(control::ValidUtf8(gpu_->identity().name));
  ready.set_encoder_pending(!known);
  ready.set_cuda_jpeg(chain::HasCudaEncoder(*gpu_, plan::VideoCodec::kJpeg));
  std::vector<std::string> details{nvdec.detail, nvenc.detail};
  std::erase(details, "");
  ready.set_detail(control::ValidUtf8(absl::StrJoin(details, "; ")));

  v1::Capabilities& capabilities = *ready.mutable_capabilities();
  capabilities.set_decoder_engines(nvdec.engines);
  capabilities.set_encoder_engines(nvenc.engines);
  capabilities.set_memory_bytes(total_memory_);
  capabilities.set_compute_capability(gpu_->compute_capability());
  capabilities.set_multiprocessors(multiprocessors_);
  capabilities.set_cuda_encoder(chain::HasCudaEncoder(*gpu_));
  AddFormats(nvdec, *capabilities.mutable_decoders());
  AddFormats(nvenc, *capabilities.mutable_encoders());
  return ready;
}

chain::StagePlacement Devices::Place(const wire::RunTask& task) const {
  return {.decode_gpu = decode_gpu(),
          .encode_gpu = gpu_.get(),
          .peer_access = peer_access_,
          .use_nvdec = task.use_nvdec(),
          .encoders = EncodersOf(task),
          .slowest_nvenc_preset = task.slowest_nvenc_preset(),
          .cpu_threads = std::max(task.cpu_threads(), 1)};
}

void Devices::SetVerdicts(const wire::NewVerdicts& verdicts) {
  if (gpu_) gpu_->SetVerdicts(codec_proto::VerdictsOf(verdicts.gpu()));
  if (second_gpu_) second_gpu_->SetVerdicts(codec_proto::VerdictsOf(verdicts.decode_gpu()));
}

bool Devices::lost() const {
  return gpu_ && (gpu_->context().lost() || decode_gpu()->context().lost());
}

void Devices::ReleaseIdle(std::chrono::milliseconds unused_for) {
  if (gpu_) gpu_->ReleaseIdle(unused_for);
  if (second_gpu_) second_gpu_->ReleaseIdle(unused_for);
}

absl::StatusOr<bool> Devices::Refresh(bool with_card_load) {
  if (!gpu_) return false;
  const bool encoder_pending = !gpu_->nvenc();
  if (encoder_pending) RETURN_IF_ERROR(gpu_->QueryEncoder());
  ASSIGN_OR_RETURN(const nvidia::CudaContext::Memory memory, gpu_->context().ReadMemory());
  std::optional<wire::CardLoad> load;
  if (with_card_load) {
    if (const absl::StatusOr<nvidia::CardLoad> card = nvidia::ReadCardLoad(gpu_->identity().uuid);
        card.ok()) {
      load.emplace().set_decoder_busy(card->decoder_busy);
      load->set_encoder_busy(card->encoder_busy);
      load->set_encoder_sessions(card->encoder_sessions);
    }
  }
  const MutexLock lock(mutex_);
  free_memory_ = static_cast<int64_t>(memory.free);
  if (with_card_load) load_ = load;
  return encoder_pending && gpu_->nvenc();
}

void Devices::Report(wire::Heartbeat& heartbeat) const {
  if (!gpu_) return;
  heartbeat.set_encoder_sessions(gpu_->open_encoders());
  heartbeat.set_idle_encoder_sessions(static_cast<int>(gpu_->idle_encoders().size()));
  const MutexLock lock(mutex_);
  heartbeat.set_free_memory_bytes(free_memory_);
  if (load_) *heartbeat.mutable_load() = *load_;
}

}  // namespace transcoded::worker
