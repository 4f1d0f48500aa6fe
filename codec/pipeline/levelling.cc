#include "codec/pipeline/levelling.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"

namespace transcoded::pipeline {
namespace {

using media::Loudness;

// In dB or LU. The first two keep a little inside what is promised.
constexpr double kHighestPeak = -1.05;
constexpr double kLoudnessTolerance = 0.2;
constexpr double kRoomUnderPeak = 0.2;
constexpr double kLowestLimit = -20;
// Any more to make up for the limiter would ruin the sound.
constexpr double kMostMakeUp = 12;
constexpr int kMostTrials = 8;

// Measures an output's one track.
class MeterWriter final : public media::OutputWriter {
 public:
  explicit MeterWriter(Loudness& result) : result_(result) {}

  absl::Status Open(const media::VariantHeaders& headers) override {
    ASSIGN_OR_RETURN(meter_, media::LoudnessMeter::Open(*headers.front().front().parameters));
    return absl::OkStatus();
  }
  absl::Status Write(size_t /*variant*/, int /*track*/, media::PacketPtr packet) override {
    return meter_->Add(*packet);
  }
  absl::Status Finish() override {
    ASSIGN_OR_RETURN(result_, meter_->Finish());
    return absl::OkStatus();
  }
  int64_t size(size_t /*variant*/) const override { return 0; }

 private:
  Loudness& result_;
  std::unique_ptr<media::LoudnessMeter> meter_;
};

absl::StatusOr<Loudness> Measure(const ExtraPass& pass, plan::Plan plan,
                                 const plan::TrackPlan& track) {
  plan.video.reset();
  plan.variants.resize(1);
  plan.tracks = {track};
  // The decoder needs AAC's configuration, which a transport stream has only in its muxer.
  plan.container = plan::Container::kMkv;
  // What is measured may be PCM, and is not written.
  plan.max_size = 0;
  Loudness loudness;
  RETURN_IF_ERROR(pass.Run(plan, std::make_unique<MeterWriter>(loudness)).status());
  return loudness;
}

struct Trial {
  plan::Gain gain;
  Loudness result;
};

// The peak counts before the loudness.
std::pair<double, double> MissOf(const Trial& trial, double target) {
  return {std::max(trial.result.true_peak - kHighestPeak, 0.0),
          std::abs(trial.result.lufs - target)};
}

bool IsRight(const Trial& trial, double target) {
  const auto [peak, loudness] = MissOf(trial, target);
  return peak == 0 && loudness <= kLoudnessTolerance;
}

plan::Gain NextGain(const std::vector<Trial>& trials, const Loudness& input, double target) {
  plan::Gain next{target - input.lufs};
  if (trials.empty()) {
    if (input.true_peak + next.gain > kHighestPeak) next.limit = kHighestPeak - kRoomUnderPeak;
    return next;
  }
  const auto& [gain, result] = trials.back();
  // Into a limiter, each dB brings less than one LU.
  double yield = 1;
  if (const Trial& before = trials[std::max<size_t>(trials.size(), 2) - 2];
      gain.gain > before.gain.gain) {
    yield =
        std::clamp((result.lufs - before.result.lufs) / (gain.gain - before.gain.gain), 0.25, 1.0);
  }
  next = {std::min(gain.gain + (target - result.lufs) / yield, next.gain + kMostMakeUp),
          gain.limit};
  const double expected_peak = result.true_peak + (gain.limit ? 0 : next.gain - gain.gain);
  if (expected_peak > kHighestPeak) {
    const double fed = gain.limit.value_or(input.true_peak + next.gain);
    next.limit =
        std::clamp(fed - (expected_peak - kHighestPeak) - kRoomUnderPeak, kLowestLimit, 0.0);
  }
  return next;
}

absl::StatusOr<Trial> Search(const ExtraPass& pass, const plan::Plan& plan, plan::TrackPlan track,
                             const Loudness& input, double target) {
  std::vector<Trial> trials;
  while (trials.empty() || (!IsRight(trials.back(), target) && trials.size() < kMostTrials)) {
    const plan::Gain gain = track.gain.emplace(NextGain(trials, input, target));
    ASSIGN_OR_RETURN(const Loudness result, Measure(pass, plan, track));
    trials.push_back({gain, result});
  }
  return std::ranges::min(trials, {}, [&](const Trial& trial) { return MissOf(trial, target); });
}

}  // namespace

absl::Status FindGains(const ExtraPass& pass, plan::Plan& plan, Report& report) {
  // The audio tracks come first.
  for (int position = 0; position < std::ssize(plan.tracks); ++position) {
    plan::TrackPlan& track = plan.tracks[position];
    if (!track.loudness) continue;
    const double target = *track.loudness;
    plan::TrackPlan unencoded = track;
    unencoded.encoder = "pcm_f32le";
    ASSIGN_OR_RETURN(const Loudness input, Measure(pass, plan, unencoded));
    Trial best{.result = input};
    if (input.lufs <= Loudness::kSilence) {
      report.notes.Add(absl::StrFormat(
          "audio track %d is silent, or too short to measure, so its level was left alone",
          track.track));
    } else {
      ASSIGN_OR_RETURN(best, Search(pass, plan, track, input, target));
      track.gain = best.gain;
    }
    if (track.gain && !IsRight(best, target)) {
      report.notes.Warn(
          plan::Warning::kLoudnessMissed,
          absl::StrFormat("audio track %d reached only %.1f LUFS, with a true peak of %.1f dBTP",
                          track.track, best.result.lufs, best.result.true_peak));
    }
    report.levels.push_back({position, input, best.gain, best.result});
  }
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline
