#include <algorithm>

#include "absl/strings/str_cat.h"
#include "codec/nvidia/nvidia_stages.h"
#include "codec/plan/nvenc_plan.h"
#include "codec/self_test/pattern.h"
#include "codec/self_test/self_test.h"
#include "codec/software/software_stages.h"

namespace transcoded::self_test {
namespace {

// In 8-bit levels: well above what encoding the pattern costs, and well below its next frame.
constexpr double kMeanError = 4;

// Enough to go twice round the session's buffers, with a forced keyframe after the first round.
struct Clip {
  explicit Clip(const plan::EncoderSettings& settings, int first_frame = 0)
      : first(first_frame),
        keyframe(plan::ChooseNvencTools(settings).Buffers() + 2),
        frames(2 * keyframe) {}

  int first;
  int keyframe;
  int frames;
};

absl::StatusOr<std::vector<media::PacketPtr>> Encode(nvidia::GpuQueue& gpu_queue,
                                                     stage::Encoder& encoder, const Clip& clip,
                                                     bool low_latency) {
  ASSIGN_OR_RETURN(const std::vector<stage::Frame> inputs,
                   PatternOnGpu(gpu_queue, kPatternSize, kPatternSize, encoder.input_format(),
                                clip.first, clip.frames));
  std::vector<media::PacketPtr> packets;
  const media::PacketSink keep = [&](media::PacketPtr packet) {
    packets.push_back(std::move(packet));
    return absl::OkStatus();
  };
  for (int number = 0; number < clip.frames; ++number) {
    RETURN_IF_ERROR(encoder.Encode(inputs[number], {number, number == clip.keyframe}, keep));
    if (!low_latency) continue;
    RETURN_IF_ERROR(encoder.Collect(stage::Encoder::Wait::kForAll, keep));
    if (std::ssize(packets) <= number) return Error(kDeviceError, "NVENC held a picture back");
  }
  RETURN_IF_ERROR(encoder.Flush(keep));
  return packets;
}

// The packets must show the clip from frame `from` on.
absl::Status CheckPackets(nvidia::GpuQueue& gpu_queue, const AVCodecParameters& parameters,
                          const std::vector<media::PacketPtr>& packets, const Clip& clip,
                          int from) {
  ASSIGN_OR_RETURN(const media::ParametersPtr copy, media::CopyParameters(parameters));
  AVStream stream{};
  stream.codecpar = copy.get();
  stream.time_base = {1, 25};
  ASSIGN_OR_RETURN(const auto decoder, software::OpenSoftwareDecoder(stream, {}, 1, false));
  ASSIGN_OR_RETURN(const std::vector<stage::Frame> frames, DecodeAll(*decoder, packets));
  if (std::ssize(frames) != clip.frames - from) {
    return Error(kDeviceError,
                 absl::StrCat("NVENC gave ", frames.size(), " pictures of ", clip.frames - from));
  }
  if (decoder->damaged_packets() > 0) return Error(kDeviceError, "NVENC gave a damaged stream");
  int number = from;
  for (const stage::Frame& frame : frames) {
    if (frame.info().pts != number)
      return Error(kDeviceError, "NVENC gave pictures the wrong times");
    if (frame.picture().BitDepth() !=
        av_pix_fmt_desc_get(static_cast<AVPixelFormat>(parameters.format))->comp[0].depth) {
      return Error(kDeviceError, "NVENC gave pictures of the wrong depth");
    }
    ASSIGN_OR_RETURN(const stage::Frame expected,
                     DrawPattern(AV_PIX_FMT_YUV420P, kPatternSize, clip.first + number++));
    RETURN_IF_ERROR(CheckPicture(gpu_queue, frame, expected, kMeanError, "NVENC"));
  }
  return absl::OkStatus();
}

absl::Status EncodeAndCheck(nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings,
                            int first_frame = 0) {
  const Clip clip(settings, first_frame);
  ASSIGN_OR_RETURN(const auto encoder,
                   nvidia::OpenNvencEncoder(gpu_queue.gpu(), gpu_queue, settings));
  ASSIGN_OR_RETURN(std::vector<media::PacketPtr> packets,
                   Encode(gpu_queue, *encoder, clip, settings.low_latency));
  RETURN_IF_ERROR(CheckPackets(gpu_queue, encoder->parameters(), packets, clip, 0));
  // A player that joins at the later keyframe has nothing from before it.
  packets.erase(packets.begin(), std::ranges::find(packets, clip.keyframe, &AVPacket::pts));
  return CheckPackets(gpu_queue, encoder->parameters(), packets, clip, clip.keyframe);
}

// The second clip begins elsewhere, so that a picture left over from the first shows.
absl::Status EncodeTwice(nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings) {
  constexpr int kSecondStart = 20;
  RETURN_IF_ERROR(EncodeAndCheck(gpu_queue, settings));
  if (gpu_queue.gpu().idle_encoders().size() == 0) return Error(kInternal, "no session was kept");
  RETURN_IF_ERROR(EncodeAndCheck(gpu_queue, settings, kSecondStart));
  // A refused reset only leads to a new session.
  const std::string reuse[] = {
      nvidia::FeatureName(nvidia::Feature::kSessionReuse, plan::NameOf(settings.codec))};
  return gpu_queue.gpu().CheckStillOn(reuse).ok() ? absl::OkStatus()
                                                  : Error(kDeviceError, "NVENC refused the reset");
}

// As a stream that is pushed has it.
plan::EncoderSettings AtConstantRate(plan::EncoderSettings settings) {
  constexpr int64_t kBitrate = 1'000'000;
  settings.rate = {plan::RateControl::Mode::kConstant, 0, 0, kBitrate, kBitrate, kBitrate};
  settings.fixed_gop = true;
  settings.global_header = false;
  return settings;
}

absl::Status Run(nvidia::GpuQueue& gpu_queue, nvidia::Feature feature,
                 const plan::EncoderSettings& settings) {
  if (feature == nvidia::Feature::kSessionReuse) return EncodeTwice(gpu_queue, settings);
  RETURN_IF_ERROR(EncodeAndCheck(gpu_queue, settings));
  if (feature != nvidia::Feature::kEncoding || settings.preset != plan::Preset::kFastest)
    return absl::OkStatus();
  // What the later tests use that cannot be switched off by itself.
  plan::EncoderSettings bare = AtConstantRate(settings);
  bare.tuning.nvenc_preset =
      plan::ChooseNvencTools(SelfTestSettings(settings.codec, plan::Preset::kBalanced)).preset;
  return EncodeAndCheck(gpu_queue, bare);
}

FeatureTest TestOf(nvidia::Feature feature, const plan::EncoderSettings& settings) {
  const char* codec = plan::NameOf(settings.codec);
  const auto applies = [=](const nvidia::CudaGpu& gpu) {
    const nvidia::EngineCapabilities nvenc = gpu.nvenc().value_or(nvidia::EngineCapabilities{});
    const nvidia::CodecSupport* support = nvenc.Find(codec, settings.bit_depth, 420, kPatternSize);
    return support != nullptr &&
           (feature != nvidia::Feature::kBFrames || support->max_b_frames > 0) &&
           (feature != nvidia::Feature::kLookahead || support->lookahead);
  };
  return {nvidia::FeatureName(feature, codec, settings.bit_depth), applies,
          [=](nvidia::GpuQueue& gpu_queue) { return Run(gpu_queue, feature, settings); }};
}

}  // namespace

std::vector<FeatureTest> NvencTests() {
  std::vector<FeatureTest> tests;
  for (const plan::VideoCodec codec :
       {plan::VideoCodec::kH264, plan::VideoCodec::kHevc, plan::VideoCodec::kAv1}) {
    const plan::EncoderSettings balanced = SelfTestSettings(codec, plan::Preset::kBalanced);
    plan::EncoderSettings live = AtConstantRate(balanced);
    live.low_latency = true;
    plan::EncoderSettings deep = balanced;
    deep.bit_depth = 10;
    if (codec == plan::VideoCodec::kHevc) deep.profile = plan::Profile::kMain10;

    tests.insert(
        tests.end(),
        {TestOf(nvidia::Feature::kEncoding, SelfTestSettings(codec, plan::Preset::kFastest)),
         TestOf(nvidia::Feature::kBFrames, SelfTestSettings(codec, plan::Preset::kFast)),
         TestOf(nvidia::Feature::kLookahead, balanced), TestOf(nvidia::Feature::kLowLatency, live),
         TestOf(nvidia::Feature::kEncoding, deep),
         TestOf(nvidia::Feature::kSessionReuse, balanced)});
  }
  return tests;
}

}  // namespace transcoded::self_test
