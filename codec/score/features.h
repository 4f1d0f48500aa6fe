#pragma once

#include <array>

namespace transcoded::score {

// What is measured of one frame against its reference. A durable job stores these bytes in its
// parts, so the fields and their order must never change.
struct Features {
  // VMAF's. The motion is against the reference before.
  double detail = 0;
  double motion = 0;
  std::array<double, 4> vif{};
  // The mean squared error, as a fraction of the greatest sample's square.
  double error = 0;
  double luma_error = 0;
  double ssim = 0;
  double luma_ssim = 0;
};

}  // namespace transcoded::score
