#include "codec/plan/level.h"

#include <cmath>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"

namespace transcoded {
namespace {

// Counted in macroblocks for H.264, and in luma samples for the others.
struct Level {
  int tenths;
  int64_t max_picture;
  int64_t max_per_second;
};

constexpr Level kH264Levels[] = {
    {10, 99, 1485},        {11, 396, 3000},       {12, 396, 6000},       {13, 396, 11880},
    {20, 396, 11880},      {21, 792, 19800},      {22, 1620, 20250},     {30, 1620, 40500},
    {31, 3600, 108000},    {32, 5120, 216000},    {40, 8192, 245760},    {41, 8192, 245760},
    {42, 8704, 522240},    {50, 22080, 589824},   {51, 36864, 983040},   {52, 36864, 2073600},
    {60, 139264, 4177920}, {61, 139264, 8355840}, {62, 139264, 16711680}};

constexpr Level kHevcLevels[] = {
    {10, 36864, 552960},       {20, 122880, 3686400},      {21, 245760, 7372800},
    {30, 552960, 16588800},    {31, 983040, 33177600},     {40, 2228224, 66846720},
    {41, 2228224, 133693440},  {50, 8912896, 267386880},   {51, 8912896, 534773760},
    {52, 8912896, 1069547520}, {60, 35651584, 1069547520}, {61, 35651584, 2139095040},
    {62, 35651584, 4278190080}};

constexpr Level kAv1Levels[] = {
    {20, 147456, 4423680},      {21, 278784, 8363520},      {30, 665856, 19975680},
    {31, 1065024, 31950720},    {40, 2359296, 70778880},    {41, 2359296, 141557760},
    {50, 8912896, 267386880},   {51, 8912896, 534773760},   {52, 8912896, 1069547520},
    {53, 8912896, 1069547520},  {60, 35651584, 1069547520}, {61, 35651584, 2139095040},
    {62, 35651584, 4278190080}, {63, 35651584, 4278190080}};

std::span<const Level> LevelsOf(VideoCodec codec) {
  if (codec == VideoCodec::kH264) return kH264Levels;
  if (codec == VideoCodec::kHevc) return kHevcLevels;
  return kAv1Levels;
}

}  // namespace

absl::StatusOr<int> ParseLevel(const std::string& text, VideoCodec codec, Size size,
                               AVRational frame_rate) {
  double number = 0;
  if (!absl::SimpleAtod(text, &number)) number = 0;
  // "41" is how encoders' own options spell 4.1.
  const double tenths = number >= 10 ? number : number * 10;
  const int unit = codec == VideoCodec::kH264 ? 16 : 1;
  const int64_t picture =
      int64_t{(size.width + unit - 1) / unit} * ((size.height + unit - 1) / unit);
  for (const Level& level : LevelsOf(codec)) {
    if (!(std::abs(level.tenths - tenths) < 0.01)) continue;
    if (picture > level.max_picture || picture * av_q2d(frame_rate) > level.max_per_second) {
      return Error(kInvalidSpec,
                   absl::StrFormat("level %s is too low for %dx%d at %.4g frames a second", text,
                                   size.width, size.height, av_q2d(frame_rate)));
    }
    return level.tenths;
  }
  return Error(kInvalidSpec, absl::StrFormat("\"%s\" is not a level of this codec", text));
}

}  // namespace transcoded
