#pragma once

#include <memory>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/nvidia/gpu.h"
#include "codec/nvidia/nvenc_config.h"

namespace transcoded::nvidia {

// An initialised NVENC session with a ring of input surfaces and output buffers. Picture n uses
// slot n of the ring, and outputs are collected in the same order. Used by one thread at a time.
class NvencSession {
 public:
  // An idle session with these very settings, reset; or else a new one. Unimplemented when the
  // settings are beyond the card, or the driver refuses them.
  static absl::StatusOr<std::unique_ptr<NvencSession>> Acquire(
      CudaGpu& gpu, const plan::EncoderSettings& settings);
  // Keeps a session whose stream has ended and been collected, if the card may reuse it.
  static void Release(CudaGpu& gpu, std::unique_ptr<NvencSession> session);
  NvencSession(const NvencSession&) = delete;
  NvencSession& operator=(const NvencSession&) = delete;
  ~NvencSession();

  AVPixelFormat input_format() const;
  int b_frames() const { return config_.tools.b_frames; }
  bool reused() const { return reused_; }
  // The names of those that it depends on.
  std::vector<std::string> Features() const;
  // The parameter sets, or AV1's sequence header.
  const std::vector<uint8_t>& headers() const { return headers_; }

  bool IsFull() const { return submitted_ - collected_ == slots_.size(); }
  // Where the next picture goes, packed. It must be there in full before Submit.
  CUdeviceptr NextInput() const { return slots_[submitted_ % slots_.size()].input->address(); }
  // The first picture must be a keyframe.
  absl::Status Submit(int64_t pts, bool keyframe);
  // Releases every output. The session then takes no more pictures until it is acquired again.
  absl::Status EndStream();

  // The outputs that can be collected without more input.
  size_t outputs() const { return released_ - collected_; }
  // Waits for the oldest output. The packet has no DTS.
  absl::StatusOr<media::PacketPtr> Collect();

 private:
  struct Slot {
    std::unique_ptr<GpuBuffer> input;
    NV_ENC_REGISTERED_PTR registered = nullptr;
    NV_ENC_INPUT_PTR mapped = nullptr;
    NV_ENC_OUTPUT_PTR output = nullptr;
  };

  NvencSession(std::unique_ptr<NvencHandle> handle, const plan::EncoderSettings& settings)
      : handle_(std::move(handle)), settings_(settings) {}
  static absl::StatusOr<std::unique_ptr<NvencSession>> Create(CudaGpu& gpu,
                                                              const plan::EncoderSettings& settings,
                                                              const CodecSupport& support);
  absl::Status Initialize(const CodecSupport& support);
  absl::Status AddSlot();
  absl::Status ReadHeaders();
  absl::Status Reset();
  absl::Status Unmap(Slot& slot);
  int Pitch() const;
  NV_ENC_BUFFER_FORMAT BufferFormat() const;

  // For the driver's own kernels, which would otherwise share the default stream with those of
  // every other session. The driver is given the handle's address.
  CudaOwned<CUstream> stream_;
  CUstream stream_handle_ = nullptr;
  std::unique_ptr<NvencHandle> handle_;
  plan::EncoderSettings settings_;
  NvencConfig config_;
  std::vector<uint8_t> headers_;
  std::vector<Slot> slots_;
  // Counts of pictures: taken by the encoder, free to lock, and locked and done with.
  size_t submitted_ = 0;
  size_t released_ = 0;
  size_t collected_ = 0;
  bool needs_end_ = false;
  bool reused_ = false;
};

}  // namespace transcoded::nvidia
