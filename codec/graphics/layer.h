#pragma once

#include <functional>
#include <optional>

#include "codec/graphics/image.h"
#include "codec/stage/stages.h"

namespace transcoded::graphics {

// Takes a host frame to where the converters want it.
using Upload = std::function<absl::StatusOr<stage::Frame>(stage::Frame)>;

// An image in a video's own colours and subsampling, ready to be blended into any number of frames.
class Layer {
 public:
  // Unset when nothing of it shows on a picture of that size.
  static absl::StatusOr<std::optional<Layer>> Create(const PlacedImage& placed, float opacity,
                                                     plan::Size picture, const plan::Color& color,
                                                     const Upload& upload);

  absl::Status DrawOn(const stage::Picture& picture, stage::Converter& converter) const;

 private:
  Layer(plan::Rect place, stage::Frame transparency, stage::Frame tint)
      : place_(place), transparency_(std::move(transparency)), tint_(std::move(tint)) {}

  plan::Rect place_;
  stage::Frame transparency_;
  stage::Frame tint_;
};

}  // namespace transcoded::graphics
