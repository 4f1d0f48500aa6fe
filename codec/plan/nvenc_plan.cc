#include "codec/plan/nvenc_plan.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace transcoded::plan {
namespace {

using Mode = RateControl::Mode;

// The peak that a constant quality is allowed, for each pixel of each frame: several times what
// grainy film takes at the default quality. These are the most that keep 1080p60 H.264 in
// level 4.2, and 1080p30 HEVC and AV1 in the Main tier of 4.1.
double BitsPerPixel(VideoCodec codec) {
  return codec == VideoCodec::kH264 ? 0.48 : codec == VideoCodec::kHevc ? 0.3 : 0.2;
}
constexpr double kUsualQuality = 25;
constexpr double kQualityStepsToDouble = 6;
// From here on, the user cares more for the picture than for players that lack the High tier.
constexpr double kFineQuality = 20;
// Many players have no higher level.
constexpr int kHighestCommonLevel = 51;

// On H.264's scale. AV1's quality runs to 63, and its QP to 255.
double QualityOf(const EncoderSettings& settings) {
  const bool av1 = settings.codec == VideoCodec::kAv1;
  return settings.tuning.qp ? *settings.tuning.qp * (av1 ? 51.0 / 255 : 1)
                            : settings.rate.nvenc_quality * (av1 ? 51.0 / 63 : 1);
}

int64_t GenerousPeak(const EncoderSettings& settings) {
  const double steps = std::max(kUsualQuality - QualityOf(settings), 0.0);
  return static_cast<int64_t>(BitsPerPixel(settings.codec) *
                              std::exp2(steps / kQualityStepsToDouble) * settings.size.width *
                              settings.size.height * av_q2d(settings.frame_rate));
}

bool IsCommon(const Level& level, const std::vector<Level>& levels) {
  return level.tenths <= std::max(kHighestCommonLevel, levels.front().tenths);
}

// The most that a peak which the user did not name may ask of a player.
int64_t CommonCeiling(const EncoderSettings& settings, const std::vector<Level>& levels) {
  const bool high_tier = levels.front().high_tier ||
                         (settings.rate.bitrate == 0 && QualityOf(settings) <= kFineQuality);
  int64_t ceiling = 0;
  for (const Level& level : levels) {
    if (IsCommon(level, levels) && (high_tier || !level.high_tier)) ceiling = level.max_bitrate;
  }
  return ceiling;
}

// Drivers are reported to refuse more than 96% of a level's limits, and two thirds in AV1. That
// also keeps AV1 under the 624 Mbit/s beyond which it fails.
Level AsTheDriverHasIt(Level level, VideoCodec codec) {
  for (int64_t* bits : {&level.max_bitrate, &level.max_buffer_bits}) {
    *bits = codec == VideoCodec::kAv1 ? *bits * 2 / 3 : *bits * 96 / 100;
  }
  return level;
}

// `levels` must not be empty. If none allows `bitrate`, the one that allows the most.
Level LowestLevelFor(int64_t bitrate, const std::vector<Level>& levels) {
  const auto rank = [&](const Level& level) {
    const bool common = IsCommon(level, levels);
    return std::tuple(std::max<int64_t>(bitrate - level.max_bitrate, 0), !common,
                      common && level.high_tier, level.tenths);
  };
  return *std::ranges::min_element(levels, {}, rank);
}

}  // namespace

int NvencTools::Buffers() const { return std::max(4 * (b_frames + 1), lookahead + b_frames + 6); }

NvencTools ChooseNvencTools(const EncoderSettings& settings) {
  using enum Multipass;
  constexpr NvencTools kByPreset[] = {{1, false, 0, 0, false, false, kOff},
                                      {3, false, 2, 0, true, false, kOff},
                                      {5, false, 3, 8, true, true, kQuarter},
                                      {6, false, 3, 16, true, true, kQuarter},
                                      {7, false, 3, 24, true, true, kFull}};
  NvencTools tools = kByPreset[static_cast<size_t>(settings.preset)];
  if (settings.low_latency) {
    tools.b_frames = std::min(tools.b_frames, settings.spare_delay_frames);
    tools.lookahead = std::min(tools.lookahead, settings.spare_delay_frames - tools.b_frames);
    // Streams are admitted by the published speeds, which are for one pass.
    tools.multipass = kOff;
  }
  const Tuning& tuning = settings.tuning;
  if (tuning.qp) {
    tools.spatial_aq = tools.temporal_aq = false;
    tools.multipass = kOff;
  }
  // A B-frame needs a reference on either side.
  if (tuning.references == 1) tools.b_frames = 0;
  if (tuning.b_references == true) tools.b_frames = std::max(tools.b_frames, 2);
  tools.b_frames = tuning.b_frames.value_or(
      std::min(tools.b_frames, kMostHeldPictures - tuning.lookahead.value_or(0)));
  if (settings.profile == Profile::kBaseline) tools.b_frames = 0;
  tools.b_frames = std::min(tools.b_frames, settings.gop_frames - 1);
  tools.lookahead =
      tuning.lookahead.value_or(std::min(tools.lookahead, kMostHeldPictures - tools.b_frames));
  tools.preset = tuning.nvenc_preset.value_or(tools.preset);
  tools.spatial_aq = tuning.spatial_aq.value_or(tools.spatial_aq || tuning.aq_strength);
  tools.temporal_aq = tuning.temporal_aq.value_or(tools.temporal_aq && tools.lookahead > 0);
  tools.multipass = tuning.multipass.value_or(tools.multipass);
  tools.low_latency = settings.low_latency && tools.b_frames == 0 && tools.lookahead == 0;
  return tools;
}

absl::StatusOr<NvencRate> ChooseNvencRate(const EncoderSettings& settings) {
  std::vector<Level> levels = PossibleLevels(settings);
  if (levels.empty()) {
    return absl::UnimplementedError("NVENC keeps to a level, and none holds these pictures");
  }
  for (Level& level : levels) level = AsTheDriverHasIt(level, settings.codec);
  const RateControl& rate = settings.rate;
  const int64_t peak = rate.max_bitrate != 0 ? rate.max_bitrate
                       : rate.bitrate != 0   ? kPeakOverAverage * rate.bitrate
                                             : GenerousPeak(settings);
  // Within a named level, only the average can call for the High tier.
  const int64_t needed = settings.level != 0     ? 0
                         : rate.max_bitrate != 0 ? peak
                                                 : std::min(peak, CommonCeiling(settings, levels));
  NvencRate chosen{LowestLevelFor(std::max(needed, rate.bitrate), levels)};
  const Level& level = chosen.level;
  chosen.bitrate = std::min(rate.bitrate, level.max_bitrate);
  if (chosen.bitrate < rate.bitrate && settings.level == 0) {
    return absl::UnimplementedError(absl::StrCat("NVENC takes at most ", level.max_bitrate / 1000,
                                                 " kbit/s at level ", LevelName(level.tenths)));
  }
  if (rate.mode == Mode::kConstantQp) return chosen;
  const bool unbounded = rate.max_bitrate == 0 && rate.bitrate == 0;
  chosen.max_bitrate = unbounded ? level.max_bitrate : std::min(peak, level.max_bitrate);
  const int64_t buffer = rate.buffer_bits != 0
                             ? rate.buffer_bits
                             : chosen.max_bitrate * (settings.low_latency ? 1 : 2);
  chosen.buffer_bits = std::min(buffer, level.max_buffer_bits);
  return chosen;
}

}  // namespace transcoded::plan
