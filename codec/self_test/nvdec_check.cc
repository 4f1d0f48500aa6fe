#include "absl/strings/str_cat.h"
#include "codec/chain/hardware_decoder.h"
#include "codec/self_test/pattern.h"
#include "codec/self_test/self_test.h"
#include "codec/self_test/test_stream.h"
#include "codec/software/host_frames.h"
#include "codec/software/software_stages.h"

namespace transcoded::self_test {
namespace {

constexpr int kFrames = 20;

struct Subject {
  const char* codec;
  const char* encoder;
  // For reordered or hidden frames, where the codec has them.
  const char* options;
  AVPixelFormat format = AV_PIX_FMT_YUV420P;
  // In 8-bit levels. The older standards leave the rounding of the inverse DCT open.
  double mean_error = 0;
};

constexpr char kX265[] = "preset=ultrafast x265-params=log-level=none:pools=none:keyint=12";
constexpr char kVp9[] = "b=200k cpu-used=5 auto-alt-ref=6 lag-in-frames=16";
constexpr char kSvtAv1[] = "preset=12 svtav1-params=lp=1";
constexpr char kMpeg[] = "bf=2 g=12 b=1M";

constexpr Subject kSubjects[] = {
    {"h264", "libx264", "preset=veryfast x264-params=keyint=12:bframes=3:b-adapt=0"},
    {"hevc", "libx265", kX265},
    {"hevc", "libx265", kX265, AV_PIX_FMT_YUV420P10},
    {"av1", "libsvtav1", kSvtAv1},
    {"av1", "libsvtav1", kSvtAv1, AV_PIX_FMT_YUV420P10},
    {"vp9", "libvpx-vp9", kVp9},
    {"vp9", "libvpx-vp9", kVp9, AV_PIX_FMT_YUV420P10},
    {"vp8", "libvpx", "b=500k deadline=realtime"},
    {"mpeg1video", "mpeg1video", kMpeg, AV_PIX_FMT_YUV420P, 1},
    {"mpeg2video", "mpeg2video", kMpeg, AV_PIX_FMT_YUV420P, 1},
    {"mpeg4", "mpeg4", kMpeg, AV_PIX_FMT_YUV420P, 1},
    {"mjpeg", "mjpeg", "b=4M color_range=pc", AV_PIX_FMT_YUVJ420P, 1}};

int DepthOf(const Subject& subject) { return subject.format == AV_PIX_FMT_YUV420P10 ? 10 : 8; }

absl::StatusOr<TestStream> MakeStream(const Subject& subject) {
  const auto draw = [&](int number) -> absl::StatusOr<media::AvFramePtr> {
    ASSIGN_OR_RETURN(const stage::Frame frame, DrawPattern(subject.format, kPatternSize, number));
    return software::ShareAsAvFrame(frame);
  };
  const bool vp9 = subject.options == kVp9;
  ASSIGN_OR_RETURN(TestStream stream, MakeTestStream({subject.encoder, subject.options,
                                                      kPatternSize, subject.format, kFrames, vp9},
                                                     draw));
  if (stream.parameters->codec_id == AV_CODEC_ID_VP8) {
    RETURN_IF_ERROR(HideVp8Frame(*stream.packets[stream.packets.size() / 2]));
  }
  // Whatever libvpx has made of so short a clip.
  if (vp9 && DepthOf(subject) == 8) {
    ASSIGN_OR_RETURN(stream.packets.emplace_back(), Vp9ShowExistingFrame(0, kFrames));
  }
  return stream;
}

absl::Status CompareWithSoftware(nvidia::GpuQueue& gpu_queue, const Subject& subject) {
  const absl::StatusOr<TestStream> made = MakeStream(subject);
  if (!made.ok()) return absl::NotFoundError(made.status().message());
  AVStream stream{};
  stream.codecpar = made->parameters.get();
  stream.time_base = TestStream::kTimeBase;
  const auto open_software = [&] { return software::OpenSoftwareDecoder(stream, {}, 1, false); };
  ASSIGN_OR_RETURN(const auto software, open_software());
  ASSIGN_OR_RETURN(const std::vector<stage::Frame> expected, DecodeAll(*software, made->packets));

  media::ProgressTracker tracker;
  plan::Notes notes;
  ASSIGN_OR_RETURN(const auto hardware, chain::OpenHardwareDecoder(gpu_queue, stream, true, false,
                                                                   open_software, tracker, notes));
  ASSIGN_OR_RETURN(const std::vector<stage::Frame> frames, DecodeAll(*hardware, made->packets));
  if (!notes.lines().empty()) return Error(kDeviceError, notes.lines().front());
  if (frames.size() != expected.size()) {
    return Error(kDeviceError,
                 absl::StrCat("NVDEC gave ", frames.size(), " pictures of ", expected.size()));
  }
  for (size_t i = 0; i < frames.size(); ++i) {
    if (frames[i].info().pts != expected[i].info().pts) {
      return Error(kDeviceError, "NVDEC gave pictures at the wrong times");
    }
    RETURN_IF_ERROR(CheckPicture(gpu_queue, frames[i], expected[i], subject.mean_error, "NVDEC"));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<FeatureTest> NvdecTests() {
  std::vector<FeatureTest> tests;
  for (const Subject& subject : kSubjects) {
    tests.push_back(
        {nvidia::FeatureName(nvidia::Feature::kDecoding, subject.codec, DepthOf(subject)),
         [&subject](const nvidia::CudaGpu& gpu) {
           return gpu.nvdec().Find(subject.codec, DepthOf(subject), 420, kPatternSize) != nullptr;
         },
         [&subject](nvidia::GpuQueue& gpu_queue) {
           return CompareWithSoftware(gpu_queue, subject);
         }});
  }
  return tests;
}

}  // namespace transcoded::self_test
