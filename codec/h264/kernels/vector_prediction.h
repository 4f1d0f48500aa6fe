#pragma once

// The vectors that a decoder expects, given those of the neighbours (8.4.1 of the standard).

#include "codec/h264/kernels/macroblock.h"

namespace transcoded::h264 {

// The motion of a macroblock's quadrants and of those around it, for x from -1 to 2 and y from -1
// to 1.
struct MotionField {
  Motion cells[3][4];

  TRANSCODED_PIXEL Motion& At(int x, int y) { return cells[y + 1][x + 1]; }
  TRANSCODED_PIXEL const Motion& At(int x, int y) const { return cells[y + 1][x + 1]; }
};

TRANSCODED_PIXEL int Median(int a, int b, int c) { return Max(Min(a, b), Min(Max(a, b), c)); }

// The three neighbours of the partition that begins at `quadrant`.
class VectorPredictor {
 public:
  TRANSCODED_PIXEL VectorPredictor(const MotionField& field, int shape, int quadrant)
      : shape_(shape),
        first_(quadrant == 0),
        left_(field.At((quadrant & 1) - 1, quadrant >> 1)),
        above_(field.At(quadrant & 1, (quadrant >> 1) - 1)),
        diagonal_(Diagonal(field, (shape & k8x16) != 0 ? 1 : 2, quadrant & 1, quadrant >> 1)) {}

  TRANSCODED_PIXEL Vector Predict(int list) const {
    const Vector a = left_.vector[list];
    const Vector b = above_.vector[list];
    const Vector c = diagonal_.vector[list];
    if (shape_ == k16x8 && (first_ ? above_ : left_).Uses(list)) return first_ ? b : a;
    if (shape_ == k8x16 && (first_ ? left_ : diagonal_).Uses(list)) return first_ ? a : c;
    const int users = left_.Uses(list) + above_.Uses(list) + diagonal_.Uses(list);
    // The vectors of the other two are then zero.
    if (users == 1) return MakeVector(a.x + b.x + c.x, a.y + b.y + c.y);
    return MakeVector(Median(a.x, b.x, c.x), Median(a.y, b.y, c.y));
  }

  // These two are for the shape 16x16.
  TRANSCODED_PIXEL Motion SkipMotion() const {
    const auto stops = [](const Motion& motion) {
      return motion.lists == kUnavailable || (motion.Uses(0) && motion.vector[0] == Vector{});
    };
    return MakeMotion(kEarlier, stops(left_) || stops(above_) ? Vector{} : Predict(0), {});
  }

  // Spatial direct prediction of a quadrant. `still` tells of the same place in the later picture.
  TRANSCODED_PIXEL Motion DirectMotion(bool still) const {
    const int lists = (left_.lists | above_.lists | diagonal_.lists) & kBoth;
    if (lists == 0) return MakeMotion(kBoth, {}, {});
    return still ? MakeMotion(lists, {}, {}) : MakeMotion(lists, Predict(0), Predict(1));
  }

 private:
  TRANSCODED_PIXEL static const Motion& Diagonal(const MotionField& field, int width, int x,
                                                 int y) {
    const Motion& right = field.At(x + width, y - 1);
    return right.lists != kUnavailable ? right : field.At(x - 1, y - 1);
  }

  int shape_;
  bool first_;
  const Motion& left_;
  const Motion& above_;
  const Motion& diagonal_;
};

}  // namespace transcoded::h264
