#include "codec/nvidia/transfer.h"

extern "C" {
#include <libavutil/imgutils.h>
}

namespace transcoded::nvidia {
namespace {

size_t BytesOf(const stage::Picture& packed) {
  return stage::Picture::PackedBytes(packed.format, packed.size);
}

class DownloadingEncoder final : public stage::Encoder {
 public:
  DownloadingEncoder(GpuQueue& gpu_queue, std::unique_ptr<stage::Encoder> encoder, bool low_latency)
      : gpu_queue_(gpu_queue), encoder_(std::move(encoder)), low_latency_(low_latency) {}

  // Pinned memory is not let go of while a copy may be writing to it.
  ~DownloadingEncoder() override {
    if (arriving_) gpu_queue_.WaitForAll().IgnoreError();
  }

  std::string name() const override { return encoder_->name(); }
  AVPixelFormat input_format() const override { return encoder_->input_format(); }
  const AVCodecParameters& parameters() const override { return encoder_->parameters(); }

  absl::Status Encode(const stage::Frame& frame, Timing timing,
                      const media::PacketSink& sink) override {
    if (copied_.get() == nullptr) {
      ASSIGN_OR_RETURN(copied_, gpu_queue_.NewEvent());
    }
    if (arriving_) RETURN_IF_ERROR(gpu_queue_.Wait(copied_));
    ASSIGN_OR_RETURN(stage::Frame download, StartDownload(gpu_queue_, frame));
    const std::optional<Arrival> arrived =
        std::exchange(arriving_, Arrival{std::move(download), timing});
    RETURN_IF_ERROR(gpu_queue_.Mark(copied_));
    if (arrived) RETURN_IF_ERROR(encoder_->Encode(arrived->frame, arrived->timing, sink));
    return low_latency_ ? EncodeArriving(sink) : absl::OkStatus();
  }

  absl::Status Collect(Wait wait, const media::PacketSink& sink) override {
    return encoder_->Collect(wait, sink);
  }

  absl::Status Flush(const media::PacketSink& sink) override {
    RETURN_IF_ERROR(EncodeArriving(sink));
    return encoder_->Flush(sink);
  }

 private:
  struct Arrival {
    stage::Frame frame;
    Timing timing;
  };

  absl::Status EncodeArriving(const media::PacketSink& sink) {
    if (!arriving_) return absl::OkStatus();
    RETURN_IF_ERROR(gpu_queue_.Wait(copied_));
    const Arrival arrived = *std::exchange(arriving_, std::nullopt);
    return encoder_->Encode(arrived.frame, arrived.timing, sink);
  }

  GpuQueue& gpu_queue_;
  std::unique_ptr<stage::Encoder> encoder_;
  bool low_latency_;
  CudaEvent copied_;
  std::optional<Arrival> arriving_;
};

}  // namespace

FrameUploader::~FrameUploader() {
  if (staging_[0].pinned) gpu_queue_.WaitForAll().IgnoreError();
}

absl::StatusOr<stage::Frame> FrameUploader::Upload(const stage::Frame& frame) {
  const stage::Picture& source = frame.picture();
  Staging& staging = staging_[next_++ % staging_.size()];
  if (staging.pinned) {
    RETURN_IF_ERROR(gpu_queue_.Wait(staging.copied));
    staging.pinned.reset();
  } else {
    ASSIGN_OR_RETURN(staging.copied, gpu_queue_.NewEvent());
  }
  ASSIGN_OR_RETURN(stage::Frame staged, gpu_queue_.AllocateFrame(stage::Frame::Place::kHost,
                                                                 source.format, source.size));
  const stage::Picture& pinned = staging.pinned.emplace(std::move(staged)).picture();
  for (int plane = 0; plane < source.PlaneCount(); ++plane) {
    av_image_copy_plane(pinned.Pointers()[plane], pinned.pitch[plane], source.Pointers()[plane],
                        source.pitch[plane], source.RowBytes(plane), source.Rows(plane));
  }
  ASSIGN_OR_RETURN(stage::Frame uploaded, gpu_queue_.AllocateFrame(stage::Frame::Place::kDevice,
                                                                   source.format, source.size));
  RETURN_IF_ERROR(gpu_queue_.context().Call(Cuda().memcpy_to_device, uploaded.picture().address[0],
                                            pinned.Pointers()[0], BytesOf(pinned),
                                            gpu_queue_.stream()));
  RETURN_IF_ERROR(gpu_queue_.Mark(staging.copied));
  uploaded.info() = frame.info();
  return uploaded;
}

absl::StatusOr<stage::Frame> StartDownload(GpuQueue& gpu_queue, const stage::Frame& frame) {
  const stage::Picture& source = frame.picture();
  ASSIGN_OR_RETURN(stage::Frame pinned,
                   gpu_queue.AllocateFrame(stage::Frame::Place::kHost, source.format, source.size));
  RETURN_IF_ERROR(gpu_queue.context().Call(Cuda().memcpy_to_host, pinned.picture().Pointers()[0],
                                           source.address[0], BytesOf(source), gpu_queue.stream()));
  return pinned;
}

std::unique_ptr<stage::Encoder> WithDownload(GpuQueue& gpu_queue,
                                             std::unique_ptr<stage::Encoder> encoder,
                                             bool low_latency) {
  return std::make_unique<DownloadingEncoder>(gpu_queue, std::move(encoder), low_latency);
}

}  // namespace transcoded::nvidia
