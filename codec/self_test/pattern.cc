#include "codec/self_test/pattern.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "codec/nvidia/nvidia_stages.h"
#include "codec/nvidia/transfer.h"
#include "codec/software/host_frames.h"

namespace transcoded::self_test {
namespace {

// pixel::Load and Store count every depth in 16 bits.
constexpr float kLevel = 256;

template <class Visit>
void ForEachSample(const stage::Picture& picture, Visit visit) {
  const pixel::Planes planes = picture.Components();
  for (int layer = 0; layer < pixel::kPlaneCount; ++layer) {
    const pixel::Plane& plane = planes.plane[layer];
    for (int y = 0; y < plane.height; ++y) {
      for (int x = 0; x < plane.width; ++x) visit(plane, x, y, layer);
    }
  }
}

}  // namespace

absl::StatusOr<stage::Frame> DrawPattern(AVPixelFormat format, plan::Size size, int number) {
  ASSIGN_OR_RETURN(stage::Frame frame, software::HostFramePool().Allocate(format, size));
  ForEachSample(frame.picture(), [&](const pixel::Plane& plane, int x, int y, int layer) {
    constexpr float kPeriod = 320;
    const float along = 320 * (x + 0.5F) / plane.width + 200 * (y + 0.5F) / plane.height +
                        9.0F * number + 70.0F * layer;
    const float ramp = along - kPeriod * static_cast<int>(along / kPeriod);
    pixel::Store(plane, x, y, kLevel * (40 + std::abs(ramp - kPeriod / 2)));
  });
  return frame;
}

absl::StatusOr<std::vector<stage::Frame>> PatternOnGpu(nvidia::GpuQueue& gpu_queue,
                                                       plan::Size drawn, plan::Size size,
                                                       AVPixelFormat format, int first, int count) {
  nvidia::FrameUploader uploader(gpu_queue);
  const std::unique_ptr<stage::Converter> converter = nvidia::MakeCudaConverter(gpu_queue);
  const stage::Conversion conversion{{plan::Rect::Of(drawn), plan::Rect::Of(size)}, size, format};
  std::vector<stage::Frame> frames;
  for (int number = first; number < first + count; ++number) {
    ASSIGN_OR_RETURN(const stage::Frame host, DrawPattern(AV_PIX_FMT_YUV420P, drawn, number));
    ASSIGN_OR_RETURN(const stage::Frame uploaded, uploader.Upload(host));
    ASSIGN_OR_RETURN(stage::Frame converted, converter->Convert(uploaded, conversion));
    frames.push_back(std::move(converted));
  }
  return frames;
}

absl::Status CheckPicture(nvidia::GpuQueue& gpu_queue, const stage::Frame& frame,
                          const stage::Frame& expected, double mean_error, const char* stage) {
  absl::Status wrong = Error(kWrongPictures, absl::StrCat(stage, " gave wrong pictures"));
  if (frame.picture().size != expected.picture().size) return wrong;
  ASSIGN_OR_RETURN(const stage::Frame host,
                   frame.on_device() ? nvidia::StartDownload(gpu_queue, frame) : frame.Share());
  RETURN_IF_ERROR(gpu_queue.WaitForAll());
  const pixel::Planes right = expected.picture().Components();
  double error = 0;
  int samples = 0;
  ForEachSample(host.picture(), [&](const pixel::Plane& plane, int x, int y, int layer) {
    error += std::abs(pixel::Load(plane, x, y) - pixel::Load(right.plane[layer], x, y)) / kLevel;
    ++samples;
  });
  return error <= mean_error * samples ? absl::OkStatus() : wrong;
}

plan::EncoderSettings SelfTestSettings(plan::VideoCodec codec, plan::Preset preset,
                                       plan::Size size) {
  return {.codec = codec,
          .profile = codec == plan::VideoCodec::kH264 ? plan::Profile::kHigh : plan::Profile::kMain,
          .size = size,
          .color = plan::kBt709,
          .frame_rate = {25, 1},
          .time_base = {1, 25},
          .preset = preset,
          .rate = {.nvenc_quality = 20}};
}

absl::StatusOr<std::vector<stage::Frame>> DecodeAll(stage::Decoder& decoder,
                                                    const std::vector<media::PacketPtr>& packets) {
  std::vector<stage::Frame> frames;
  const stage::FrameSink keep = [&](stage::Frame frame) {
    frames.push_back(std::move(frame));
    return absl::OkStatus();
  };
  for (const media::PacketPtr& packet : packets)
    RETURN_IF_ERROR(decoder.Decode(packet.get(), keep));
  RETURN_IF_ERROR(decoder.Decode(nullptr, keep));
  return frames;
}

}  // namespace transcoded::self_test
