#include "codec/nvidia/gpu.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "codec/nvidia/nvdec_session.h"
#include "codec/nvidia/nvenc_session.h"

namespace transcoded::nvidia {
namespace {

// Of each kind. Device memory may be up to a tenth of the card's, because the CUDA encoder's
// lookahead takes hundreds of megabytes, and freeing any of it waits for the whole card.
constexpr size_t kMostIdleBufferBytes = size_t{1} << 30;
constexpr size_t kMostIdleDecoders = 32;
constexpr size_t kMostIdleEncoders = 8;
constexpr int kMostDecodingFailuresInARow = 5;

constexpr unsigned kPortablePinnedMemory = 1;

}  // namespace

absl::StatusOr<std::unique_ptr<GpuBuffer>> GpuBuffer::Allocate(CudaContext& context, Kind kind,
                                                               size_t size) {
  const CudaApi& cuda = Cuda();
  auto buffer = std::make_unique<GpuBuffer>(GpuBuffer{kind, size});
  if (kind == Kind::kDevice) {
    ASSIGN_OR_RETURN(buffer->device,
                     CudaOwned<CUdeviceptr>::Make(context, cuda.mem_free, cuda.mem_alloc, size));
  } else {
    ASSIGN_OR_RETURN(buffer->pinned,
                     CudaOwned<void*>::Make(context, cuda.mem_free_host, cuda.mem_host_alloc, size,
                                            kPortablePinnedMemory));
  }
  return buffer;
}

CudaGpu::CudaGpu(GpuIdentity identity, std::unique_ptr<CudaContext> context, size_t memory_bytes)
    : identity_(std::move(identity)),
      context_(std::move(context)),
      idle_buffers_(std::max(kMostIdleBufferBytes, memory_bytes / 10)),
      idle_pinned_buffers_(kMostIdleBufferBytes),
      idle_decoders_(kMostIdleDecoders),
      idle_encoders_(kMostIdleEncoders) {}

CudaGpu::~CudaGpu() = default;

absl::StatusOr<std::unique_ptr<CudaGpu>> CudaGpu::Open(const std::string& uuid,
                                                       DriverFaultSink on_fault) {
  ASSIGN_OR_RETURN(const std::vector<GpuIdentity> gpus, ListCudaGpus());
  const auto identity = std::find_if(gpus.begin(), gpus.end(),
                                     [&](const GpuIdentity& gpu) { return gpu.uuid == uuid; });
  if (identity == gpus.end()) return Error(kDeviceLost, absl::StrCat("CUDA does not see ", uuid));
  ASSIGN_OR_RETURN(std::unique_ptr<CudaContext> context, CudaContext::Create(identity->device));
  ASSIGN_OR_RETURN(const CudaContext::Memory memory, context->ReadMemory());
  std::unique_ptr<CudaGpu> gpu(new CudaGpu(*identity, std::move(context), memory.total));
  gpu->on_fault_ = std::move(on_fault);

  for (const auto digit : {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                           CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR}) {
    int value = 0;
    RETURN_IF_ERROR(CallCuda(Cuda().device_get_attribute, &value, digit, identity->device));
    gpu->compute_capability_ = gpu->compute_capability_ * 10 + value;
  }
  ASSIGN_OR_RETURN(gpu->nvdec_, QueryNvdec(gpu->context()));
  RETURN_IF_ERROR(gpu->QueryEncoder());
  return gpu;
}

EngineCapabilities CudaGpu::nvdec() const {
  const MutexLock lock(mutex_);
  return UsableDecoder(nvdec_, verdicts_);
}

std::optional<EngineCapabilities> CudaGpu::nvenc() const {
  const MutexLock lock(mutex_);
  return nvenc_ ? std::optional(UsableEncoder(*nvenc_, verdicts_)) : std::nullopt;
}

void CudaGpu::SetVerdicts(Verdicts verdicts) {
  const MutexLock lock(mutex_);
  verdicts_ = std::move(verdicts);
}

void CudaGpu::ReportFault(const DriverFault& fault) {
  if (!fault.feature.empty()) {
    const MutexLock lock(mutex_);
    verdicts_[fault.feature] = false;
  }
  if (on_fault_) on_fault_(fault);
}

absl::Status CudaGpu::CheckStillOn(std::span<const std::string> features) const {
  const MutexLock lock(mutex_);
  for (const std::string& feature : features) {
    if (const auto found = verdicts_.find(feature); found != verdicts_.end() && !found->second) {
      return Error(kSwitchedOff, feature + " has failed on this GPU, and is switched off");
    }
  }
  return absl::OkStatus();
}

absl::Status CudaGpu::CheckCudaEncoderIsOn(absl::string_view codec) const {
  const std::string feature = FeatureName(Feature::kCudaEncoding, codec);
  return CheckStillOn({&feature, 1});
}

absl::Status CudaGpu::QueryEncoder() {
  absl::StatusOr<EngineCapabilities> found = QueryNvenc(context(), open_encoders_);
  if (absl::IsResourceExhausted(found.status())) return absl::OkStatus();
  RETURN_IF_ERROR(found.status());
  const MutexLock lock(mutex_);
  nvenc_ = *std::move(found);
  return absl::OkStatus();
}

absl::StatusOr<bool> CudaGpu::EnablePeerAccess(const CudaGpu& other) {
  int possible = 0;
  RETURN_IF_ERROR(
      CallCuda(Cuda().device_can_access_peer, &possible, identity_.device, other.identity_.device));
  if (possible == 0) return false;
  const absl::Status enabled =
      context_->Call(Cuda().ctx_enable_peer_access, other.context().handle(), 0U);
  if (Is(enabled, kDeviceLost)) return enabled;
  return enabled.ok();
}

bool CudaGpu::ReleaseIdle(std::chrono::milliseconds unused_for) {
  const auto cutoff = std::chrono::steady_clock::now() - unused_for;
  const bool encoders = idle_encoders_.ReleaseOlderThan(cutoff);
  const bool buffers = idle_buffers_.ReleaseOlderThan(cutoff);
  const bool pinned = idle_pinned_buffers_.ReleaseOlderThan(cutoff);
  const bool decoders = idle_decoders_.ReleaseOlderThan(cutoff);
  return encoders || buffers || pinned || decoders;
}

bool CudaGpu::ReleaseIdleEncoders() {
  return idle_encoders_.ReleaseOlderThan(std::chrono::steady_clock::time_point::max());
}

void CudaGpu::ReportDecoding(bool driver_failed) {
  if (!driver_failed) {
    decoding_failures_in_a_row_ = 0;
  } else if (++decoding_failures_in_a_row_ >= kMostDecodingFailuresInARow) {
    context_->MarkLost();
  }
}

}  // namespace transcoded::nvidia
