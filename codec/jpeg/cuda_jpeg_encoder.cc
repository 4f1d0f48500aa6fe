#include "codec/jpeg/cuda_jpeg_encoder.h"

#include <algorithm>
#include <bit>
#include <deque>

#include "codec/jpeg/file_writer.h"

namespace transcoded::jpeg {
namespace {

using Kind = nvidia::GpuBuffer::Kind;

// MPEG-1's intra matrix, scaled as FFmpeg's -q:v does, so that a quality means the same in
// software.
Steps StepsFor(int quality) {
  constexpr uint8_t kMatrix[8][8] = {
      {8, 16, 19, 22, 26, 27, 29, 34},  {16, 16, 22, 24, 27, 29, 34, 37},
      {19, 22, 26, 27, 29, 34, 34, 38}, {22, 22, 26, 27, 29, 34, 37, 40},
      {22, 26, 27, 29, 32, 35, 40, 48}, {26, 27, 29, 32, 35, 40, 48, 58},
      {26, 27, 29, 34, 38, 46, 56, 69}, {27, 29, 35, 38, 46, 56, 69, 83}};
  Steps steps{kMatrix[0][0]};
  for (int i = 1; i < 64; ++i) {
    const int place = pixel::JpegZigzag(i);
    steps[i] = std::clamp(kMatrix[place / 8][place % 8] * quality / 8, 1, 255);
  }
  return steps;
}

class CudaJpegEncoder final : public stage::Encoder {
 public:
  CudaJpegEncoder(nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings)
      : gpu_queue_(gpu_queue),
        size_(settings.size),
        steps_(StepsFor(settings.rate.software_quality)) {
    kernel_.blocks_across = (size_.width + 15) / 16 * pixel::kBlocksPerJpegUnit;
    kernel_.target.blocks = kernel_.blocks_across * ((size_.height + 15) / 16);
    std::ranges::transform(steps_, kernel_.reciprocal_step, [](int step) {
      return static_cast<uint16_t>(((1 << pixel::JpegBlocks::kReciprocalBits) + step / 2) / step);
    });
    expected_tokens_ = std::bit_ceil(size_t{4} * kernel_.target.blocks);
    parameters_->codec_type = AVMEDIA_TYPE_VIDEO;
    parameters_->codec_id = AV_CODEC_ID_MJPEG;
    parameters_->format = AV_PIX_FMT_YUVJ420P;
    parameters_->color_range = AVCOL_RANGE_JPEG;
    parameters_->width = size_.width;
    parameters_->height = size_.height;
    parameters_->sample_aspect_ratio = {1, 1};
  }

  // Copies to pinned memory may still be running.
  ~CudaJpegEncoder() override { gpu_queue_.WaitForAll().IgnoreError(); }

  std::string name() const override { return "cuda"; }
  AVPixelFormat input_format() const override { return AV_PIX_FMT_YUV420P; }
  const AVCodecParameters& parameters() const override { return *parameters_; }

  absl::Status Encode(const stage::Frame& frame, Timing timing,
                      const media::PacketSink& sink) override {
    RETURN_IF_ERROR(gpu_queue_.gpu().CheckCudaEncoderIsOn(plan::NameOf(plan::VideoCodec::kJpeg)));
    const stage::Picture& picture = frame.picture();
    if (!frame.on_device() || picture.format != input_format() || picture.size != size_) {
      return Error(kInternal, "the JPEG encoder was given a frame that it was not opened for");
    }
    Still& still = running_.emplace_back(Still{.pts = timing.pts});
    ASSIGN_OR_RETURN(still.done, gpu_queue_.NewEvent());
    ASSIGN_OR_RETURN(
        still.device,
        gpu_queue_.Allocate(Kind::kDevice, kernel_.target.BytesWith(kernel_.target.most_tokens())));
    kernel_.source = picture.Components();
    kernel_.target.address = still.device->address();
    RETURN_IF_ERROR(gpu_queue_.Clear(kernel_.target.address, kernel_.target.BytesWith(0)));
    RETURN_IF_ERROR(gpu_queue_.Launch(
        kernel_,
        {.width = kernel_.blocks_across, .height = kernel_.target.blocks / kernel_.blocks_across}));
    RETURN_IF_ERROR(Fetch(still));
    // The host writes one still while the GPU makes the next.
    return DeliverUntil(1, sink);
  }

  absl::Status Flush(const media::PacketSink& sink) override { return DeliverUntil(0, sink); }

 private:
  struct Still {
    int64_t pts = 0;
    nvidia::GpuQueue::Buffer device;
    // Pinned. It holds the coefficients, up to `fetched_tokens`.
    nvidia::GpuQueue::Buffer host;
    size_t fetched_tokens = 0;
    nvidia::CudaEvent done;
  };

  absl::Status Fetch(Still& still) {
    still.fetched_tokens = std::min(expected_tokens_, kernel_.target.most_tokens());
    const size_t bytes = kernel_.target.BytesWith(still.fetched_tokens);
    ASSIGN_OR_RETURN(still.host, gpu_queue_.Allocate(Kind::kPinned, bytes));
    RETURN_IF_ERROR(gpu_queue_.Download(still.device->address(), still.host->pinned.get(), bytes));
    return gpu_queue_.Mark(still.done);
  }

  absl::Status DeliverUntil(size_t still_running, const media::PacketSink& sink) {
    while (running_.size() > still_running) {
      Still& still = running_.front();
      RETURN_IF_ERROR(gpu_queue_.Wait(still.done));
      const pixel::JpegCoefficients fetched{still.host->address(), kernel_.target.blocks};
      if (fetched.token_count() > fetched.most_tokens())
        return Error(kDeviceError, "the GPU gave too much for a JPEG");
      if (fetched.token_count() > still.fetched_tokens) {
        expected_tokens_ = std::bit_ceil(fetched.token_count());
        RETURN_IF_ERROR(Fetch(still));
        continue;
      }
      ASSIGN_OR_RETURN(const std::vector<uint8_t> file, WriteFile(size_, steps_, fetched));
      ASSIGN_OR_RETURN(media::PacketPtr packet, media::PacketOf(file));
      packet->pts = packet->dts = still.pts;
      packet->flags |= AV_PKT_FLAG_KEY;
      running_.pop_front();
      RETURN_IF_ERROR(sink(std::move(packet)));
    }
    return absl::OkStatus();
  }

  nvidia::GpuQueue& gpu_queue_;
  const plan::Size size_;
  const Steps steps_;
  pixel::JpegBlocks kernel_{};
  const media::ParametersPtr parameters_ = media::NewParameters();
  // So many are fetched before it is known how many there are.
  size_t expected_tokens_ = 0;
  std::deque<Still> running_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenCudaJpegEncoder(
    nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings) {
  return std::make_unique<CudaJpegEncoder>(gpu_queue, settings);
}

}  // namespace transcoded::jpeg
