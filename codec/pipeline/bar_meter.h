#pragma once

#include <array>
#include <optional>

#include "codec/stage/picture.h"

namespace transcoded::pipeline {

// Finds the black bars that all of a video's pictures have. Pure.
class BarMeter {
 public:
  // Those of the video's first picture, as it is stored.
  BarMeter(plan::Size size, std::optional<plan::Rect> aperture);

  // For a picture on the host.
  void Add(const stage::Picture& picture, bool full_range);
  // Once this is false, no further picture can change the result.
  bool MayHaveBars() const;
  // What lies within the bars, in upright pixels of the aperture. Empty when there are none.
  plan::Rect UprightPicture(plan::Orientation orientation) const;

 private:
  enum Side { kTop, kBottom, kLeft, kRight, kSides };

  // The least that any picture has had on one side.
  struct Bar {
    int depth = 0;
    // Pictures in which it ended there, and along a straight edge.
    int edges = 0;
  };

  int Depth(Side side) const;

  plan::Size size_;
  plan::Rect shown_;
  std::array<Bar, kSides> bars_;
};

}  // namespace transcoded::pipeline
