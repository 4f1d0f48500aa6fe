#include "server/worker/feature_checks.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "codec/nvidia/gpu.h"
#include "codec/plan/plan.h"
#include "codec/self_test/nvenc_benchmark.h"
#include "server/common/codec_proto/from_proto.h"
#include "server/common/control/failure.h"

namespace transcoded::worker {
namespace {

namespace wire = transcode::worker;

void Count(const wire::Verdict& verdict, FeatureChecks::Outcome& outcome) {
  if (verdict.works()) {
    outcome.passed.push_back(verdict.feature());
  } else {
    outcome.failed.push_back(absl::StrCat(verdict.feature(), " (", verdict.detail(), ")"));
  }
}

}  // namespace

FeatureChecks::FeatureChecks(nvidia::CudaGpu& gpu, const control::ControlSocket& socket,
                             const wire::Verdicts& settled)
    : gpu_(gpu), socket_(socket), verdicts_(settled) {}

absl::StatusOr<FeatureChecks::Outcome> FeatureChecks::Run(
    const std::vector<self_test::FeatureTest>& tests) {
  Outcome outcome;
  for (const self_test::FeatureTest& test : tests) {
    gpu_.SetVerdicts(codec_proto::VerdictsOf(verdicts_));
    const auto& known = verdicts_.verdicts();
    const auto settled = std::find_if(
        known.begin(), known.end(),
        [&](const wire::Verdict& verdict) { return verdict.feature() == test.feature; });
    if (settled != known.end()) {
      Count(*settled, outcome);
    } else if (test.applies(gpu_)) {
      RETURN_IF_ERROR(RunOne(test, outcome));
    }
  }
  gpu_.SetVerdicts(codec_proto::VerdictsOf(verdicts_));
  return outcome;
}

absl::Status FeatureChecks::RunOne(const self_test::FeatureTest& test, Outcome& outcome) {
  wire::Event event;
  event.set_testing(test.feature);
  RETURN_IF_ERROR(socket_.Send(event));
  const absl::Status result =
      self_test::RunFeatureTest(gpu_, test, codec_proto::VerdictsOf(verdicts_));
  if (gpu_.context().lost()) return Error(kDeviceLost, result.message());
  if (absl::IsResourceExhausted(result) || absl::IsNotFound(result)) {
    outcome.untested.push_back(absl::StrCat(test.feature, " (", result.message(), ")"));
    if (absl::IsResourceExhausted(result)) outcome.shortage = result;
    event.set_testing("");
    return socket_.Send(event);
  }
  wire::Verdict& verdict = *event.mutable_verdict();
  verdict.set_feature(test.feature);
  verdict.set_works(result.ok());
  verdict.set_detail(control::ValidUtf8(result.message()));
  Count(*verdicts_.add_verdicts() = verdict, outcome);
  return socket_.Send(event);
}

absl::Status FeatureChecks::Benchmark() {
  constexpr std::pair<plan::Preset, const char*> kPresets[] = {
      {plan::Preset::kFastest, "fastest"},
      {plan::Preset::kBalanced, "balanced"},
      {plan::Preset::kBest, "best"}};
  for (const plan::VideoCodec codec :
       {plan::VideoCodec::kH264, plan::VideoCodec::kHevc, plan::VideoCodec::kAv1}) {
    if (std::ranges::count(gpu_.nvenc().value_or(nvidia::EngineCapabilities{}).formats,
                           plan::NameOf(codec), &nvidia::CodecSupport::codec) == 0) {
      continue;
    }
    for (const auto& [preset, name] : kPresets) {
      ASSIGN_OR_RETURN(const self_test::NvencSpeed measured,
                       self_test::MeasureNvenc(gpu_, codec, preset));
      gpu_.ReleaseIdle({});
      wire::Event event;
      transcode::v1::EncoderSpeed& speed = *event.mutable_speed();
      speed.set_codec(plan::NameOf(codec));
      speed.set_preset(name);
      speed.set_frames(measured.frames);
      speed.set_frames_per_second(measured.frames / measured.seconds);
      speed.set_open_seconds(measured.open_seconds);
      RETURN_IF_ERROR(socket_.Send(event));
    }
  }
  return absl::OkStatus();
}

}  // namespace transcoded::worker
