#include "codec/shots/thumbnail.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace transcoded::shots {
namespace {

constexpr int kWidth = Thumbnail::kWidth;
constexpr int kHeight = Thumbnail::kHeight;
constexpr int kLumaBytes = Thumbnail::kLumaBytes;
constexpr int kBrightestBar = 20;
constexpr int kMiddle = 128;
// Below this contrast a picture is mostly noise, which must not be amplified.
constexpr float kNoise = 4;
// The contrast that pictures are brought to.
constexpr float kLevelledContrast = 32;
// The fastest pan that is followed: a quarter of the picture in one frame.
constexpr int kReachAcross = kWidth / 4;
constexpr int kReachDown = kHeight / 4;
constexpr int kBlock = 8;
constexpr int kMargin = kReachAcross + 1;
constexpr int kPitch = kWidth + 2 * kMargin;

struct Moments {
  int count = 0;
  int sum = 0;
  int squares = 0;

  float Mean() const { return static_cast<float>(sum) / static_cast<float>(count); }
  float Variance() const {
    return static_cast<float>(int64_t{squares} * count - int64_t{sum} * sum) /
           static_cast<float>(count * count);
  }
};

// Of what `sample` gives for each place in the luma, but for the bars.
template <class Sample>
Moments MomentsWithin(int bar_rows, int bar_columns, const Sample& sample) {
  int sum = 0;
  int squares = 0;
  for (int y = bar_rows; y < kHeight - bar_rows; ++y) {
    for (int at = y * kWidth + bar_columns; at < (y + 1) * kWidth - bar_columns; ++at) {
      const int value = sample(at);
      sum += value;
      squares += value * value;
    }
  }
  return {(kHeight - 2 * bar_rows) * (kWidth - 2 * bar_columns), sum, squares};
}

// How many of `lines` are bars at both ends. Each line has `length` samples.
int CountBars(const uint8_t* luma, int lines, int line_step, int length, int sample_step) {
  const auto is_black = [&](int line) {
    for (int i = 0; i < length; ++i) {
      if (luma[line * line_step + i * sample_step] > kBrightestBar) return false;
    }
    return true;
  };
  int bars = 0;
  while (bars < lines / 3 && is_black(bars) && is_black(lines - 1 - bars)) ++bars;
  // The next line is part bar and part picture.
  return bars > 0 ? bars + 1 : 0;
}

// Over `rows` of kLength samples, a multiple of 8, which lie `pitch` apart.
template <int kLength>
int SumOfDifferences(const uint8_t* a, const uint8_t* b, int rows = 1, int pitch = 0) {
#ifdef __SSE2__
  // Compilers do not find this instruction in such short loops, and it is most of the work.
  const auto load = [](const uint8_t* at) {
    const auto* vector = reinterpret_cast<const __m128i*>(at);
    return kLength % 16 == 0 ? _mm_loadu_si128(vector) : _mm_loadl_epi64(vector);
  };
  __m128i sums = _mm_setzero_si128();
  for (; rows > 0; --rows, a += pitch, b += pitch) {
    for (int i = 0; i < kLength; i += kLength % 16 == 0 ? 16 : 8)
      sums = _mm_add_epi32(sums, _mm_sad_epu8(load(a + i), load(b + i)));
  }
  return _mm_cvtsi128_si32(sums) + _mm_cvtsi128_si32(_mm_srli_si128(sums, 8));
#else
  int sum = 0;
  for (; rows > 0; --rows, a += pitch, b += pitch) {
    for (int i = 0; i < kLength; ++i) sum += std::abs(a[i] - b[i]);
  }
  return sum;
#endif
}

struct Shift {
  int x = 0;
  int y = 0;
};

// Luma at a standard brightness and contrast. Its edges are repeated as far as a search reaches.
class Levelled {
 public:
  Levelled(const Thumbnail& picture, int bar_rows, int bar_columns) {
    const uint8_t* luma = picture.planes().data();
    const Moments moments = MomentsWithin(bar_rows, bar_columns, [&](int at) { return luma[at]; });
    const float mean = moments.Mean();
    const float gain = kLevelledContrast / (std::sqrt(moments.Variance()) + kNoise);
    std::array<uint8_t, 256> levels;
    for (int value = 0; value < std::ssize(levels); ++value) {
      const float level = (static_cast<float>(value) - mean) * gain + kMiddle + 0.5F;
      levels[value] = static_cast<uint8_t>(std::clamp(level, 0.0F, 255.0F));
    }
    samples_.fill(kMiddle);
    for (int y = bar_rows; y < kHeight - bar_rows; ++y) {
      uint8_t* row = &samples_[(y + kMargin) * kPitch];
      for (int x = bar_columns; x < kWidth - bar_columns; ++x)
        row[kMargin + x] = levels[luma[y * kWidth + x]];
      // The top margin is still flat.
      detail_ += SumOfDifferences<kWidth>(row + kMargin, samples_.data());
      std::fill_n(row, kMargin, row[kMargin]);
      std::fill_n(row + kMargin + kWidth, kMargin, row[kMargin + kWidth - 1]);
    }
    for (int y = 0; y < kMargin; ++y) {
      std::copy_n(At(-kMargin, 0), kPitch, &samples_[y * kPitch]);
      std::copy_n(At(-kMargin, kHeight - 1), kPitch, &samples_[(kMargin + kHeight + y) * kPitch]);
    }
  }

  const uint8_t* At(int x, int y) const { return &samples_[(y + kMargin) * kPitch + x + kMargin]; }
  // Its difference from a flat picture.
  int detail() const { return detail_; }

 private:
  std::array<uint8_t, size_t{kPitch} * (kHeight + 2 * kMargin)> samples_;
  int detail_ = 0;
};

// To within a sample, which the blocks then make up.
Shift FindPan(const Levelled& a, const Levelled& b) {
  Shift best;
  int least = INT32_MAX;
  for (int y = -kReachDown; y <= kReachDown; y += 2) {
    for (int x = -kReachAcross; x <= kReachAcross; x += 2) {
      // Among equals, the shortest wins.
      const int sum = std::abs(x) + std::abs(y) +
                      SumOfDifferences<kWidth>(a.At(0, 0), b.At(x, y), kHeight / 2, 2 * kPitch);
      if (sum >= least) continue;
      least = sum;
      best = {x, y};
    }
  }
  return best;
}

// A block may move with the pan, or stay in place as a subject does that the camera follows.
int BlockResidual(const Levelled& a, const Levelled& b, int left, int top, Shift pan) {
  const auto least_around = [&](Shift centre) {
    int least = INT32_MAX;
    for (int y = top + centre.y - 1; y <= top + centre.y + 1; ++y) {
      for (int x = left + centre.x - 1; x <= left + centre.x + 1; ++x) {
        least =
            std::min(least, SumOfDifferences<kBlock>(a.At(left, top), b.At(x, y), kBlock, kPitch));
      }
    }
    return least;
  };
  const int in_place = least_around({});
  return pan.x == 0 && pan.y == 0 ? in_place : std::min(in_place, least_around(pan));
}

// The change in colour, against how colourful the two are.
float ColorDistance(const Thumbnail& a, const Thumbnail& b, Shift pan) {
  constexpr int kColumns = kWidth / 2;
  constexpr int kRows = kHeight / 2;
  constexpr int kSamples = kColumns * kRows;
  int still = 0;
  const bool moves = pan.x != 0 || pan.y != 0;
  int panned = moves ? 0 : INT32_MAX;
  int colour = 0;
  for (int plane = kLumaBytes; plane < Thumbnail::kBytes; plane += kSamples) {
    const uint8_t* from = &a.planes()[plane];
    const uint8_t* to = &b.planes()[plane];
    still += SumOfDifferences<kSamples>(from, to);
    for (int i = 0; i < kSamples; ++i)
      colour += std::abs(from[i] - kMiddle) + std::abs(to[i] - kMiddle);
    for (int y = 0; y < kRows && moves; ++y) {
      const uint8_t* row = to + std::clamp(y + pan.y / 2, 0, kRows - 1) * kColumns;
      for (int x = 0; x < kColumns; ++x)
        panned +=
            std::abs(from[y * kColumns + x] - row[std::clamp(x + pan.x / 2, 0, kColumns - 1)]);
    }
  }
  return static_cast<float>(std::min(still, panned)) /
         (static_cast<float>(colour) + 2 * kNoise * 2 * kSamples);
}

}  // namespace

Thumbnail::Thumbnail(std::span<const uint8_t, kBytes> planes)
    : bar_rows_(CountBars(planes.data(), kHeight, kWidth, kWidth, 1)),
      bar_columns_(CountBars(planes.data(), kWidth, 1, kHeight, kWidth)) {
  std::ranges::copy(planes, planes_.begin());
  const Moments moments =
      MomentsWithin(bar_rows_, bar_columns_, [&](int at) { return planes_[at]; });
  brightness_ = moments.Mean();
  contrast_ = std::sqrt(moments.Variance());
}

float Difference(const Thumbnail& a, const Thumbnail& b) {
  return static_cast<float>(
             SumOfDifferences<Thumbnail::kBytes>(a.planes().data(), b.planes().data())) /
         kLumaBytes;
}

float UnchangedShare(const Thumbnail& a, const Thumbnail& b) {
  const auto is_same = [&](int at) { return std::abs(a.planes()[at] - b.planes()[at]) <= 2; };
  const auto is_unchanged = [&](int at) {
    const int chroma = kLumaBytes + at / kWidth / 2 * (kWidth / 2) + at % kWidth / 2;
    return is_same(at) && is_same(chroma) && is_same(chroma + kLumaBytes / 4) ? 1 : 0;
  };
  return MomentsWithin(std::min(a.bar_rows(), b.bar_rows()),
                       std::min(a.bar_columns(), b.bar_columns()), is_unchanged)
      .Mean();
}

float Distance(const Thumbnail& a, const Thumbnail& b) {
  constexpr float kColorWeight = 0.4F;
  // Enough to tell two flat pictures apart, and too little for a change of light to count.
  constexpr float kBrightnessWeight = 0.02F;
  const int rows = std::min(a.bar_rows(), b.bar_rows());
  const int columns = std::min(a.bar_columns(), b.bar_columns());
  const Levelled from(a, rows, columns);
  const Levelled to(b, rows, columns);
  const Shift pan = FindPan(from, to);
  int residual = 0;
  for (int top = 0; top < kHeight; top += kBlock) {
    for (int left = 0; left < kWidth; left += kBlock)
      residual += BlockResidual(from, to, left, top, pan);
  }
  // Between two flat pictures, what is left is rounding.
  constexpr int kLeastDetail = 20 * kLumaBytes;
  const float detail =
      static_cast<float>(std::max(from.detail() + to.detail(), kLeastDetail)) + kNoise * kLumaBytes;
  const float light =
      std::abs(a.brightness() - b.brightness()) / (std::max(a.contrast(), b.contrast()) + kNoise);
  return static_cast<float>(residual) / detail + kColorWeight * ColorDistance(a, b, pan) +
         kBrightnessWeight * light;
}

Mix MeasureMix(const Thumbnail& a, const Thumbnail& mixed, const Thumbnail& b) {
  const uint8_t* first = a.planes().data();
  const uint8_t* middle = mixed.planes().data();
  const uint8_t* last = b.planes().data();
  int unexplained = 0;
  for (int i = 0; i < Thumbnail::kBytes; ++i)
    unexplained += std::abs((first[i] + last[i] + 1) / 2 - middle[i]);
  const float error = static_cast<float>(unexplained) / kLumaBytes / (Difference(a, b) + 1);

  const int rows = std::min(a.bar_rows(), b.bar_rows());
  const int columns = std::min(a.bar_columns(), b.bar_columns());
  const auto variance = [&](const auto& sample) {
    return MomentsWithin(rows, columns, sample).Variance();
  };
  // An even mix has the mean of the two variances, less a quarter of that of their difference.
  const float ends =
      (variance([&](int at) { return first[at]; }) + variance([&](int at) { return last[at]; })) /
      2;
  const float loss = ends - variance([&](int at) { return middle[at]; });
  return {error, 4 * loss / (variance([&](int at) { return first[at] - last[at]; }) + 1)};
}

}  // namespace transcoded::shots
