#include "codec/score/pair_kernels.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/errors.h"

namespace transcoded::score {
namespace {

// Hands out the planes of a workspace.
class PlaneAllocator {
 public:
  explicit PlaneAllocator(uint64_t workspace) : next_(workspace) {}

  FloatPlane Take(int width, int height) {
    const FloatPlane plane{reinterpret_cast<float*>(next_), width, height};
    next_ += sizeof(float) * width * height;
    return plane;
  }

  // `rounding` is added to each side before it is halved.
  PlanePair TakeHalves(const PlanePair& whole, int rounding) {
    const int width = (whole.of[0].width + rounding) / 2;
    const int height = (whole.of[0].height + rounding) / 2;
    return {{Take(width, height), Take(width, height)}};
  }

 private:
  uint64_t next_;
};

// The reciprocal of the least quantiser step that can be seen, by Watson, Yang, Solomon and
// Villasenor (1997), for 1080 lines that are seen from three times their height.
float SensitivityOf(int level, bool diagonal) {
  constexpr double kPixelsPerDegree = 3 * 1080 * std::numbers::pi / 180;
  constexpr double kAmplitudes[kScales][2] = {
      {0.67234, 0.72709}, {0.41317, 0.49428}, {0.22727, 0.28688}, {0.11792, 0.15214}};
  const double decades =
      std::log10((2 << level) * 0.401 * (diagonal ? 0.534 : 1) / kPixelsPerDegree);
  const double threshold = 0.495 * std::pow(10, 0.466 * decades * decades);
  return static_cast<float>(kAmplitudes[level][diagonal ? 1 : 0] / (2 * threshold));
}

std::array<DetailLoss, kScales> DetailKernels(PlanePair pictures, PlaneAllocator& planes,
                                              Totals* totals) {
  const auto border = [](int side) { return static_cast<int>(side * 0.1 - 0.5); };
  std::array<DetailLoss, kScales> levels{};
  for (int level = 0; level < kScales; ++level) {
    const PlanePair next = planes.TakeHalves(pictures, 1);
    const float straight = SensitivityOf(level, false);
    levels[level] = {pictures,
                     next,
                     {straight, straight, SensitivityOf(level, true)},
                     border(next.of[0].width),
                     border(next.of[0].height),
                     totals->detail[level],
                     level == 0};
    pictures = next;
  }
  return levels;
}

double DetailOf(const Totals& totals, const std::array<const DetailLoss*, kScales>& levels) {
  double restored = 0;
  double original = 0;
  for (int level = 0; level < kScales; ++level) {
    const DetailLoss& kernel = *levels[level];
    const double area = 1.0 * (kernel.next.of[0].width - 2 * kernel.border_x) *
                        (kernel.next.of[0].height - 2 * kernel.border_y);
    // It keeps a picture with hardly any detail from scoring by its noise.
    const double floor = std::cbrt(area / 32);
    for (int band = 0; band < kBands; ++band) {
      original += std::cbrt(totals.detail[level][band]) + floor;
      restored += std::cbrt(totals.detail[level][kBands + band]) + floor;
    }
  }
  return restored / original;
}

}  // namespace

size_t WorkspaceFloats(plan::Size size) {
  // Three whole planes, and four pyramids of under a third each, with room for sides that round up.
  return size_t{13} * (size.width + 16) * (size.height + 16) / 3;
}

absl::StatusOr<PairKernels> KernelsFor(const FramePair& pair, plan::Size size, uint64_t workspace,
                                       uint64_t totals_address) {
  const stage::Picture& one = pair.reference.picture();
  const stage::Picture& two = pair.distorted.picture();
  if (one.size != size || two.size != size || pair.previous.picture().size != size ||
      one.Subsampling() != two.Subsampling()) {
    return Error(kInternal, "the scorer was given frames that do not match");
  }
  auto* totals = reinterpret_cast<Totals*>(totals_address);
  const pixel::Planes reference = one.Components();
  const pixel::Planes distorted = two.Components();
  const auto peak = static_cast<float>(65536 - (65536 >> std::max(one.BitDepth(), two.BitDepth())));
  const auto similarity = [&](int plane) {
    return Similarity{reference.plane[plane], distorted.plane[plane], peak,
                      totals->similarity[plane]};
  };

  PlaneAllocator planes(workspace);
  Expand expand{
      {reference.plane[0], distorted.plane[0], pair.previous.picture().Components().plane[0]}};
  for (FloatPlane& target : expand.target) target = planes.Take(size.width, size.height);
  std::array<PlanePair, kScales> scales{{{{expand.target[0], expand.target[1]}}}};
  for (int scale = 1; scale < kScales; ++scale)
    scales[scale] = planes.TakeHalves(scales[scale - 1], 0);
  const std::array<DetailLoss, kScales> detail = DetailKernels(scales[0], planes, totals);
  return PairKernels{similarity(0),
                     similarity(1),
                     similarity(2),
                     expand,
                     Motion{{{expand.target[0], expand.target[2]}}, &totals->motion},
                     Vif0{scales[0], scales[1], totals->vif[0]},
                     Vif1{scales[1], scales[2], totals->vif[1]},
                     Vif2{scales[2], scales[3], totals->vif[2]},
                     Vif3{scales[3], {}, totals->vif[3]},
                     detail[0],
                     detail[1],
                     detail[2],
                     detail[3]};
}

Features FeaturesOf(const Totals& totals, const PairKernels& kernels) {
  const auto& [luma, blue, red, expand, motion, vif0, vif1, vif2, vif3, detail0, detail1, detail2,
               detail3] = kernels;
  const auto samples_of = [](const Similarity& plane) {
    return 1.0 * plane.reference.width * plane.reference.height;
  };
  Features features{.detail = DetailOf(totals, {&detail0, &detail1, &detail2, &detail3}),
                    .motion = totals.motion / samples_of(luma)};
  for (int scale = 0; scale < kScales; ++scale)
    features.vif[scale] = totals.vif[scale][0] / totals.vif[scale][1];

  const double all_samples = samples_of(luma) + samples_of(blue) + samples_of(red);
  for (int index = 0; const Similarity* plane : {&luma, &blue, &red}) {
    const auto& [errors, ssims] = totals.similarity[index++];
    const int windows = (plane->reference.width / Similarity::kBlock - 1) *
                        (plane->reference.height / Similarity::kBlock - 1);
    const double error = errors / samples_of(*plane) / plane->peak / plane->peak;
    const double ssim = ssims / windows;
    features.error += error * samples_of(*plane) / all_samples;
    features.ssim += ssim * samples_of(*plane) / all_samples;
    if (plane != &luma) continue;
    features.luma_error = error;
    features.luma_ssim = ssim;
  }
  return features;
}

}  // namespace transcoded::score
