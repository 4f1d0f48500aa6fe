#include "codec/nvidia/nvenc_session.h"
#include "codec/nvidia/nvidia_stages.h"
#include "codec/stage/decode_times.h"
#include "codec/stage/video_parameters.h"

namespace transcoded {
namespace {

class NvencEncoder final : public Encoder {
 public:
  NvencEncoder(CudaGpu& gpu, Lane& lane, const EncoderSettings& settings,
               std::unique_ptr<NvencSession> session, Bytes headers)
      : gpu_(gpu),
        lane_(lane),
        low_latency_(settings.low_latency),
        input_format_(session->input_format()),
        // AV1 hides its reordering inside the packets.
        reorder_delay_(settings.codec == VideoCodec::kAv1 ? 0 : session->b_frames()),
        decode_times_(settings, reorder_delay_),
        parameters_(DescribeVideo(settings, reorder_delay_, headers)),
        session_(std::move(session)) {}

  std::string name() const override { return "nvenc"; }
  AVPixelFormat input_format() const override { return input_format_; }
  const AVCodecParameters& parameters() const override { return *parameters_; }

  absl::Status Encode(const Frame& frame, Timing timing, const PacketSink& sink) override {
    if (session_->IsFull()) {
      if (!session_->HasOutput()) return Error(kDeviceError, "NVENC holds back every picture");
      RETURN_IF_ERROR(CollectOne(sink));
    }
    RETURN_IF_ERROR(CopyIn(frame));
    // NVENC is not ordered after the lane's stream.
    RETURN_IF_ERROR(lane_.WaitForAll());
    RETURN_IF_ERROR(session_->Submit(timing.pts, timing.keyframe));
    decode_times_.Add(timing.pts);
    // Collecting waits for the picture, so it is otherwise put off until its slot is needed.
    while (low_latency_ && session_->HasOutput()) RETURN_IF_ERROR(CollectOne(sink));
    return absl::OkStatus();
  }

  absl::Status Flush(const PacketSink& sink) override {
    RETURN_IF_ERROR(session_->EndStream());
    while (session_->HasOutput()) RETURN_IF_ERROR(CollectOne(sink));
    gpu_.idle_encoders().Put(std::move(session_));
    return absl::OkStatus();
  }

 private:
  // Into a surface of the session's own, which stays registered from job to job.
  absl::Status CopyIn(const Frame& frame) {
    const CudaApi& cuda = Cuda();
    const Picture& picture = frame.picture();
    const size_t bytes = Picture::PackedBytes(picture.format, picture.size);
    const CUdeviceptr input = session_->NextInput();
    CudaContext& context = lane_.context();
    if (!frame.on_device()) {
      return context.Call(cuda.memcpy_to_device, input, picture.Pointers()[0], bytes,
                          lane_.stream());
    }
    if (&lane_.gpu() == &gpu_) {
      return context.Call(cuda.memcpy_on_device, input, picture.address[0], bytes, lane_.stream());
    }
    return context.Call(cuda.memcpy_peer, input, gpu_.context().handle(), picture.address[0],
                        context.handle(), bytes, lane_.stream());
  }

  absl::Status CollectOne(const PacketSink& sink) {
    ASSIGN_OR_RETURN(PacketPtr packet, session_->Collect());
    packet->dts = decode_times_.Next();
    return sink(std::move(packet));
  }

  CudaGpu& gpu_;
  Lane& lane_;
  bool low_latency_;
  AVPixelFormat input_format_;
  int reorder_delay_;
  // NVENC gives none.
  DecodeTimes decode_times_;
  ParametersPtr parameters_;
  std::unique_ptr<NvencSession> session_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Encoder>> OpenNvencEncoder(CudaGpu& gpu, Lane& lane,
                                                          const EncoderSettings& settings) {
  ASSIGN_OR_RETURN(std::unique_ptr<NvencSession> session, NvencSession::Acquire(gpu, settings));
  ASSIGN_OR_RETURN(const std::vector<uint8_t> headers, session->ReadHeaders());
  return std::make_unique<NvencEncoder>(gpu, lane, settings, std::move(session), headers);
}

}  // namespace transcoded
