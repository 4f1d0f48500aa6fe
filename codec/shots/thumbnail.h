#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/shot_limits.h"

namespace transcoded::shots {

// A frame at a size where noise and small movements have averaged out.
class Thumbnail {
 public:
  static constexpr int kWidth = kShotThumbnailWidth;
  static constexpr int kHeight = kShotThumbnailHeight;
  static constexpr int kLumaBytes = kWidth * kHeight;
  static constexpr int kBytes = kLumaBytes * 3 / 2;

  // The three planes, one after another.
  explicit Thumbnail(std::span<const uint8_t, kBytes> planes);

  const std::array<uint8_t, kBytes>& planes() const { return planes_; }
  // The rows and columns that black bars take on each side.
  int bar_rows() const { return bar_rows_; }
  int bar_columns() const { return bar_columns_; }
  // The mean and the standard deviation of the luma within the bars.
  float brightness() const { return brightness_; }
  float contrast() const { return contrast_; }

 private:
  std::array<uint8_t, kBytes> planes_;
  int bar_rows_ = 0;
  int bar_columns_ = 0;
  float brightness_ = 0;
  float contrast_ = 0;
};

// The mean absolute difference of the samples. It is cheap, but motion and light raise it too.
float Difference(const Thumbnail& a, const Thumbnail& b);

// The share of the picture within the bars that has the same luma and colour in both.
float UnchangedShare(const Thumbnail& a, const Thumbnail& b);

// What is left of the difference after allowing for motion, brightness and contrast. It is near
// zero for two views of one scene, and about a half for unrelated pictures.
float Distance(const Thumbnail& a, const Thumbnail& b);

// How well a picture is explained as an even mix of two others.
struct Mix {
  // What the mix does not explain, as a share of the difference between the two.
  float error = 0;
  // Mixing loses contrast, and motion does not. One is the loss of a mix, and zero is none.
  float contrast_loss = 0;
};
Mix MeasureMix(const Thumbnail& a, const Thumbnail& mixed, const Thumbnail& b);

}  // namespace transcoded::shots
