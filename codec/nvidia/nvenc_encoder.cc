#include <map>

#include "absl/strings/str_cat.h"
#include "codec/nvidia/nvenc_session.h"
#include "codec/nvidia/nvidia_stages.h"
#include "codec/stage/decode_times.h"
#include "codec/stage/video_parameters.h"

namespace transcoded::nvidia {
namespace {

class NvencEncoder final : public stage::Encoder {
 public:
  NvencEncoder(CudaGpu& gpu, GpuQueue& gpu_queue, const plan::EncoderSettings& settings,
               std::unique_ptr<NvencSession> session)
      : gpu_(gpu),
        gpu_queue_(gpu_queue),
        codec_(settings.codec),
        features_(session->Features()),
        input_format_(session->input_format()),
        // AV1 hides its reordering inside the packets.
        reorder_delay_(settings.codec == plan::VideoCodec::kAv1 ? 0 : session->b_frames()),
        decode_times_(settings, reorder_delay_),
        parameters_(stage::DescribeVideo(settings, reorder_delay_, session->headers())),
        session_(std::move(session)) {}

  std::string name() const override { return "nvenc"; }
  AVPixelFormat input_format() const override { return input_format_; }
  const AVCodecParameters& parameters() const override { return *parameters_; }

  absl::Status Encode(const stage::Frame& frame, Timing timing,
                      const media::PacketSink& sink) override {
    RETURN_IF_ERROR(gpu_.CheckStillOn(features_));
    // Collecting waits for the picture, so it is put off until its slot is needed.
    if (session_->IsFull()) {
      if (session_->outputs() == 0) return Amiss("NVENC holds back every picture");
      RETURN_IF_ERROR(CollectOne(sink));
    }
    RETURN_IF_ERROR(CopyIn(frame));
    // The session's stream is not ordered after the queue's, and the frame may be pinned memory.
    RETURN_IF_ERROR(gpu_queue_.WaitForAll());
    const bool keyframe = !std::exchange(begun_, true) || timing.keyframe;
    RETURN_IF_ERROR(session_->Submit(timing.pts, keyframe));
    owed_.emplace(timing.pts, keyframe);
    decode_times_.Add(timing.pts);
    return absl::OkStatus();
  }

  absl::Status Collect(Wait wait, const media::PacketSink& sink) override {
    // B-frames are released together with the picture after them.
    const size_t leave = wait == Wait::kForAll ? 0 : session_->b_frames() + 1;
    while (session_->outputs() > leave) RETURN_IF_ERROR(CollectOne(sink));
    return absl::OkStatus();
  }

  absl::Status Flush(const media::PacketSink& sink) override {
    RETURN_IF_ERROR(session_->EndStream());
    RETURN_IF_ERROR(Collect(Wait::kForAll, sink));
    NvencSession::Release(gpu_, std::move(session_));
    return absl::OkStatus();
  }

 private:
  // Into a surface of the session's own, which stays registered from job to job.
  absl::Status CopyIn(const stage::Frame& frame) {
    const CudaApi& cuda = Cuda();
    const stage::Picture& picture = frame.picture();
    const size_t bytes = stage::Picture::PackedBytes(picture.format, picture.size);
    const CUdeviceptr input = session_->NextInput();
    CudaContext& context = gpu_queue_.context();
    if (!frame.on_device()) {
      return context.Call(cuda.memcpy_to_device, input, picture.Pointers()[0], bytes,
                          gpu_queue_.stream());
    }
    if (&gpu_queue_.gpu() == &gpu_) {
      return context.Call(cuda.memcpy_on_device, input, picture.address[0], bytes,
                          gpu_queue_.stream());
    }
    return context.Call(cuda.memcpy_peer, input, gpu_.context().handle(), picture.address[0],
                        context.handle(), bytes, gpu_queue_.stream());
  }

  // There is one output for each input, so if each is of a picture still owed, none is lost.
  absl::Status CollectOne(const media::PacketSink& sink) {
    ASSIGN_OR_RETURN(media::PacketPtr packet, session_->Collect());
    const auto owed = owed_.find(packet->pts);
    if (packet->size == 0 || owed == owed_.end()) return Amiss("NVENC lost a picture");
    if (owed->second && !media::IsKeyframe(*packet)) return Amiss("NVENC did not make a keyframe");
    owed_.erase(owed);
    packet->dts = decode_times_.Next();
    if (packet->dts > packet->pts) return Amiss("NVENC gave a picture too late");
    return sink(std::move(packet));
  }

  // The task runs again, and then not in a session that has been reset, if this was one.
  absl::Status Amiss(absl::string_view what) {
    const bool reused = session_->reused();
    const std::string message = absl::StrCat(what, reused ? " after a reset" : "");
    gpu_.ReportFault({DriverFault::kEncoderPictures,
                      absl::StrCat(plan::NameOf(codec_), ": ", message),
                      reused ? FeatureName(Feature::kSessionReuse, plan::NameOf(codec_)) : ""});
    return Error(reused ? kSwitchedOff : kDeviceError, message);
  }

  CudaGpu& gpu_;
  GpuQueue& gpu_queue_;
  plan::VideoCodec codec_;
  std::vector<std::string> features_;
  AVPixelFormat input_format_;
  int reorder_delay_;
  // NVENC gives none.
  stage::DecodeTimes decode_times_;
  media::ParametersPtr parameters_;
  std::unique_ptr<NvencSession> session_;
  bool begun_ = false;
  // By time, the pictures that the session holds, and whether each must be a keyframe.
  std::multimap<int64_t, bool> owed_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenNvencEncoder(
    CudaGpu& gpu, GpuQueue& gpu_queue, const plan::EncoderSettings& settings) {
  ASSIGN_OR_RETURN(std::unique_ptr<NvencSession> session, NvencSession::Acquire(gpu, settings));
  return std::make_unique<NvencEncoder>(gpu, gpu_queue, settings, std::move(session));
}

}  // namespace transcoded::nvidia
