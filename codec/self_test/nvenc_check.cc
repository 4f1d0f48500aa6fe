#include "codec/nvidia/nvidia_stages.h"
#include "codec/plan/nvenc_plan.h"
#include "codec/self_test/encoder_check.h"
#include "codec/self_test/self_test.h"

namespace transcoded::self_test {
namespace {

absl::Status EncodeAndCheck(nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings,
                            int first_frame = 0) {
  // Enough to go twice round the session's buffers, with a forced keyframe after the first round.
  const int round = plan::ChooseNvencTools(settings).Buffers() + 2;
  ASSIGN_OR_RETURN(const auto encoder,
                   nvidia::OpenNvencEncoder(gpu_queue.gpu(), gpu_queue, settings));
  return CheckEncoder(gpu_queue, *encoder, settings,
                      {.first = first_frame, .keyframe = round, .frames = 2 * round}, "NVENC");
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
