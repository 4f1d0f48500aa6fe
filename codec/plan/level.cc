#include "codec/plan/level.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"

namespace transcoded::plan {
namespace {

constexpr int kMostReferences = 16;

// A row of the standard's table. Pictures are counted in macroblocks for H.264, and in luma samples
// for the others. Rates and buffers are in thousands of bits.
struct Row {
  int tenths;
  int64_t max_picture;
  int64_t max_per_second;
  int64_t rate;
  // Zero where there is no High tier.
  int64_t high_tier_rate = 0;
  // Zero for one second at the rate.
  int64_t buffer = 0;
  // H.264's decoded picture buffer.
  int64_t stored_macroblocks = 0;
};

constexpr Row kH264Levels[] = {{10, 99, 1485, 64, 0, 175, 396},
                               {11, 396, 3000, 192, 0, 500, 900},
                               {12, 396, 6000, 384, 0, 1000, 2376},
                               {13, 396, 11880, 768, 0, 2000, 2376},
                               {20, 396, 11880, 2000, 0, 0, 2376},
                               {21, 792, 19800, 4000, 0, 0, 4752},
                               {22, 1620, 20250, 4000, 0, 0, 8100},
                               {30, 1620, 40500, 10000, 0, 0, 8100},
                               {31, 3600, 108000, 14000, 0, 0, 18000},
                               {32, 5120, 216000, 20000, 0, 0, 20480},
                               {40, 8192, 245760, 20000, 0, 25000, 32768},
                               {41, 8192, 245760, 50000, 0, 62500, 32768},
                               {42, 8704, 522240, 50000, 0, 62500, 34816},
                               {50, 22080, 589824, 135000, 0, 0, 110400},
                               {51, 36864, 983040, 240000, 0, 0, 184320},
                               {52, 36864, 2073600, 240000, 0, 0, 184320},
                               {60, 139264, 4177920, 240000, 0, 0, 696320},
                               {61, 139264, 8355840, 480000, 0, 0, 696320},
                               {62, 139264, 16711680, 800000, 0, 0, 696320}};

constexpr Row kHevcLevels[] = {{10, 36864, 552960, 128, 0, 350},
                               {20, 122880, 3686400, 1500},
                               {21, 245760, 7372800, 3000},
                               {30, 552960, 16588800, 6000},
                               {31, 983040, 33177600, 10000},
                               {40, 2228224, 66846720, 12000, 30000},
                               {41, 2228224, 133693440, 20000, 50000},
                               {50, 8912896, 267386880, 25000, 100000},
                               {51, 8912896, 534773760, 40000, 160000},
                               {52, 8912896, 1069547520, 60000, 240000},
                               {60, 35651584, 1069547520, 60000, 240000},
                               {61, 35651584, 2139095040, 120000, 480000},
                               {62, 35651584, 4278190080, 240000, 800000}};

constexpr Row kAv1Levels[] = {{20, 147456, 4423680, 1500},
                              {21, 278784, 8363520, 3000},
                              {30, 665856, 19975680, 6000},
                              {31, 1065024, 31950720, 10000},
                              {40, 2359296, 70778880, 12000, 30000},
                              {41, 2359296, 141557760, 20000, 50000},
                              {50, 8912896, 267386880, 30000, 100000},
                              {51, 8912896, 534773760, 40000, 160000},
                              {52, 8912896, 1069547520, 60000, 240000},
                              {53, 8912896, 1069547520, 60000, 240000},
                              {60, 35651584, 1069547520, 60000, 240000},
                              {61, 35651584, 2139095040, 100000, 480000},
                              {62, 35651584, 4278190080, 160000, 800000},
                              {63, 35651584, 4278190080, 160000, 800000}};

std::span<const Row> RowsOf(VideoCodec codec) {
  if (codec == VideoCodec::kH264) return kH264Levels;
  if (codec == VideoCodec::kHevc) return kHevcLevels;
  return kAv1Levels;
}

int64_t PictureSizeOf(const EncoderSettings& settings) {
  const int unit = settings.codec == VideoCodec::kH264 ? 16 : 1;
  const auto [width, height] = settings.size;
  return int64_t{(width + unit - 1) / unit} * ((height + unit - 1) / unit);
}

bool HoldsPictures(const Row& row, const EncoderSettings& settings) {
  const int64_t picture = PictureSizeOf(settings);
  return picture <= row.max_picture && picture * av_q2d(settings.frame_rate) <= row.max_per_second;
}

int MaxReferences(const Row& row, const EncoderSettings& settings) {
  const int64_t picture = PictureSizeOf(settings);
  if (settings.codec == VideoCodec::kAv1) return 7;
  if (settings.codec == VideoCodec::kH264) {
    return static_cast<int>(std::min<int64_t>(row.stored_macroblocks / picture, kMostReferences));
  }
  // By the quarters of the largest picture that this one takes. The buffer also holds the picture
  // that is being decoded.
  constexpr int kHevcBufferSizes[] = {16, 12, 8, 6};
  return kHevcBufferSizes[(picture * 4 - 1) / row.max_picture] - 1;
}

Level LevelOf(const Row& row, bool high_tier, const EncoderSettings& settings) {
  const int unit = settings.profile == Profile::kHigh ? 1250 : 1000;
  const int64_t rate = high_tier ? row.high_tier_rate : row.rate;
  return {row.tenths,
          high_tier,
          unit * rate,
          unit * std::max(rate, row.buffer),
          MaxReferences(row, settings),
          static_cast<int>(std::sqrt(8 * row.max_picture))};
}

}  // namespace

std::vector<Level> PossibleLevels(const EncoderSettings& settings) {
  const Tuning& tuning = settings.tuning;
  std::vector<Level> levels;
  for (const Row& row : RowsOf(settings.codec)) {
    if ((settings.level != 0 && row.tenths != settings.level) || !HoldsPictures(row, settings) ||
        tuning.references.value_or(0) > MaxReferences(row, settings)) {
      continue;
    }
    if (tuning.high_tier != true) levels.push_back(LevelOf(row, false, settings));
    if (tuning.high_tier != false && row.high_tier_rate > 0) {
      levels.push_back(LevelOf(row, true, settings));
    }
  }
  return levels;
}

absl::Status ApplyLevel(const std::string& text, EncoderSettings& settings) {
  double number = 0;
  if (!absl::SimpleAtod(text, &number)) number = 0;
  // "41" is how encoders' own options spell 4.1.
  const double tenths = number >= 10 ? number : number * 10;
  const std::span<const Row> rows = RowsOf(settings.codec);
  const auto row = std::ranges::find_if(
      rows, [&](const Row& other) { return std::abs(other.tenths - tenths) < 0.01; });
  if (row == rows.end()) {
    return Error(kInvalidSpec, absl::StrFormat("\"%s\" is not a level of this codec", text));
  }
  const auto too_low = [&](const std::string& what) {
    return Error(kInvalidSpec, absl::StrCat("level ", text, " is too low for ", what));
  };
  const auto [width, height] = settings.size;
  if (!HoldsPictures(*row, settings)) {
    return too_low(absl::StrFormat("%dx%d at %.4g frames a second", width, height,
                                   av_q2d(settings.frame_rate)));
  }
  if (const int most = MaxReferences(*row, settings); settings.tuning.references > most) {
    return too_low(absl::StrFormat("more than %d references at %dx%d", most, width, height));
  }
  settings.level = row->tenths;
  const std::vector<Level> tiers = PossibleLevels(settings);
  if (tiers.empty()) return too_low("the High tier, which begins at level 4");
  RateControl& rate = settings.rate;
  // The High tier, which fewer players have, is taken only for an average that needs it.
  const Level& tier = rate.bitrate > tiers.front().max_bitrate ? tiers.back() : tiers.front();
  rate.bitrate = std::min(rate.bitrate, tier.max_bitrate);
  // Told only a level, an encoder may declare it and pass its limits. SVT-AV1 is left without a
  // cap, with which it would hold an average constant.
  if (rate.max_bitrate == 0 && settings.codec != VideoCodec::kAv1) {
    rate.max_bitrate = rate.bitrate != 0
                           ? std::min(kPeakOverAverage * rate.bitrate, tier.max_bitrate)
                           : tier.max_bitrate;
    rate.buffer_bits = rate.max_bitrate * (settings.low_latency ? 1 : 2);
  }
  rate.max_bitrate = std::min(rate.max_bitrate, tier.max_bitrate);
  rate.buffer_bits = std::min(rate.buffer_bits, tier.max_buffer_bits);
  return absl::OkStatus();
}

std::string LevelName(int tenths) { return absl::StrCat(tenths / 10, ".", tenths % 10); }

}  // namespace transcoded::plan
