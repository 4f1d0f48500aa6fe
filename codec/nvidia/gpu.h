#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <span>
#include <string>

#include "base/mutex.h"
#include "codec/nvidia/capabilities.h"
#include "codec/nvidia/cuda_context.h"
#include "codec/nvidia/driver_fault.h"
#include "codec/nvidia/features.h"
#include "codec/nvidia/idle_pool.h"

namespace transcoded::nvidia {

class NvdecSession;
class NvencSession;

// Device memory, or pinned host memory that every context can copy to and from.
struct GpuBuffer {
  enum class Kind { kDevice, kPinned };

  Kind kind = Kind::kDevice;
  size_t size = 0;
  CudaOwned<CUdeviceptr> device;
  CudaOwned<void*> pinned;

  static absl::StatusOr<std::unique_ptr<GpuBuffer>> Allocate(CudaContext& context, Kind kind,
                                                             size_t size);
  uint64_t address() const {
    return kind == Kind::kDevice ? device.get() : reinterpret_cast<uint64_t>(pinned.get());
  }
};

// One GPU as a worker holds it: its context, what it can do, and whatever is kept warm between
// tasks. Thread-safe. It must outlive everything made from it.
class CudaGpu {
 public:
  static absl::StatusOr<std::unique_ptr<CudaGpu>> Open(const std::string& uuid,
                                                       DriverFaultSink on_fault = nullptr);
  ~CudaGpu();

  const GpuIdentity& identity() const { return identity_; }
  CudaContext& context() const { return *context_; }
  // Times ten, such as 89.
  int compute_capability() const { return compute_capability_; }

  // What the engines can do, less what is switched off.
  EngineCapabilities nvdec() const;
  // Unset while there has been no session free to ask with.
  std::optional<EngineCapabilities> nvenc() const;
  // Tries again to find that out.
  absl::Status QueryEncoder();

  // Replaces all that is known about which features work.
  void SetVerdicts(Verdicts verdicts);
  void ReportFault(const DriverFault& fault);
  // Fails with kSwitchedOff if any of these has been found not to work. A stage asks as it goes,
  // since a card serves while it is being tested.
  absl::Status CheckStillOn(std::span<const std::string> features) const;
  absl::Status CheckCudaEncoderIsOn(absl::string_view codec) const;

  // Lets this GPU copy straight into the other's memory. False where the hardware cannot.
  absl::StatusOr<bool> EnablePeerAccess(const CudaGpu& other);

  IdlePool<GpuBuffer>& idle_buffers(GpuBuffer::Kind kind) {
    return kind == GpuBuffer::Kind::kDevice ? idle_buffers_ : idle_pinned_buffers_;
  }
  IdlePool<NvdecSession>& idle_decoders() { return idle_decoders_; }
  IdlePool<NvencSession>& idle_encoders() { return idle_encoders_; }
  // Held while a decoder is created. The daemon's watchdog bounds the wait, as for a driver call.
  Mutex& decoder_creation() { return decoder_creation_; }
  // Idle ones included.
  std::atomic<int>& open_encoders() { return open_encoders_; }

  // Releases whatever has gone unused for that long. Returns whether there was any.
  bool ReleaseIdle(std::chrono::milliseconds unused_for);

  // Calls `make`, which returns a StatusOr. If memory or sessions have run out, gives up what is
  // idle and calls it once more.
  template <class Make>
  auto WithRoom(Make make) {
    auto made = make();
    const bool retry = Is(made.status(), kNoEncoderSession)    ? ReleaseIdleEncoders()
                       : Is(made.status(), kOutOfDeviceMemory) ? ReleaseIdle({})
                                                               : false;
    if (retry) return make();
    return made;
  }

  // NVDEC can fail on one file by chance. When it fails on every file, only a new process helps.
  void ReportDecoding(bool driver_failed);

 private:
  CudaGpu(GpuIdentity identity, std::unique_ptr<CudaContext> context, size_t memory_bytes);
  bool ReleaseIdleEncoders();

  GpuIdentity identity_;
  std::unique_ptr<CudaContext> context_;
  int compute_capability_ = 0;
  DriverFaultSink on_fault_;
  EngineCapabilities nvdec_;
  mutable Mutex mutex_;
  std::optional<EngineCapabilities> nvenc_ GUARDED_BY(mutex_);
  Verdicts verdicts_ GUARDED_BY(mutex_);
  std::atomic<int> open_encoders_ = 0;
  std::atomic<int> decoding_failures_in_a_row_ = 0;
  Mutex decoder_creation_;
  IdlePool<GpuBuffer> idle_buffers_;
  IdlePool<GpuBuffer> idle_pinned_buffers_;
  IdlePool<NvdecSession> idle_decoders_;
  IdlePool<NvencSession> idle_encoders_;
};

}  // namespace transcoded::nvidia
