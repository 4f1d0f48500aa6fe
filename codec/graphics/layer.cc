#include "codec/graphics/layer.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/pixel/blend.h"
#include "codec/software/host_frames.h"

namespace transcoded::graphics {
namespace {

// Y, Cb and Cr, each times the opacity, and then the opacity.
using Tinted = std::array<float, 4>;

// Neighbours are mostly alike, and HDR's curves are dear.
class Tinter {
 public:
  Tinter(const PlacedImage& placed, float opacity, const plan::Color& color)
      : placed_(placed), opacity_(opacity), color_(color) {}

  // At a place on the picture.
  const Tinted& At(int x, int y) {
    x -= placed_.x;
    y -= placed_.y;
    const plan::Size size = placed_.image.size;
    const Image::Pixel pixel = x >= 0 && y >= 0 && x < size.width && y < size.height
                                   ? placed_.image.At(x, y)
                                   : Image::Pixel{};
    if (pixel == std::exchange(last_, pixel)) return tinted_;
    const float alpha = std::max<float>(pixel[Image::kAlpha], 1);
    const auto [luma, cb, cr] =
        pixel::ColorOfGraphics({pixel[0] / alpha, pixel[1] / alpha, pixel[2] / alpha}, color_);
    const float cover = pixel[Image::kAlpha] / Image::kFull * opacity_;
    return tinted_ = {luma * cover, cb * cover, cr * cover, cover};
  }

 private:
  const PlacedImage& placed_;
  float opacity_;
  const plan::Color& color_;
  Image::Pixel last_{};
  Tinted tinted_{};
};

// It begins and ends on whole chroma samples.
plan::Rect CoveredPart(const PlacedImage& placed, plan::Size picture) {
  const int left = std::max(placed.x, 0) / 2 * 2;
  const int top = std::max(placed.y, 0) / 2 * 2;
  const int right = std::min((placed.x + placed.image.size.width + 1) / 2 * 2, picture.width);
  const int bottom = std::min((placed.y + placed.image.size.height + 1) / 2 * 2, picture.height);
  return {left, top, right - left, bottom - top};
}

}  // namespace

absl::StatusOr<std::optional<Layer>> Layer::Create(const PlacedImage& placed, float opacity,
                                                   plan::Size picture, const plan::Color& color,
                                                   const Upload& upload) {
  const plan::Rect place = CoveredPart(placed, picture);
  if (place.width <= 0 || place.height <= 0) return std::nullopt;
  software::HostFramePool pool;
  ASSIGN_OR_RETURN(stage::Frame transparency, pool.Allocate(stage::kColorWorkFormat, place.size()));
  ASSIGN_OR_RETURN(stage::Frame tint, pool.Allocate(stage::kColorWorkFormat, place.size()));
  const pixel::Planes through = transparency.picture().Components();
  const pixel::Planes tints = tint.picture().Components();
  const auto store = [&](int plane, int x, int y, const Tinted& value) {
    pixel::Store(through.plane[plane], x, y, (1 - value[Image::kAlpha]) * Image::kFull);
    pixel::Store(tints.plane[plane], x, y, value[plane]);
  };
  Tinter tinter(placed, opacity, color);
  for (int top = 0; top < place.height; top += 2) {
    for (int left = 0; left < place.width; left += 2) {
      Tinted mean{};
      for (int corner = 0; corner < 4; ++corner) {
        const int x = std::min(left + corner % 2, place.width - 1);
        const int y = std::min(top + corner / 2, place.height - 1);
        const Tinted& value = tinter.At(place.x + x, place.y + y);
        store(0, x, y, value);
        for (size_t part = 0; part < mean.size(); ++part) mean[part] += value[part] / 4;
      }
      for (const int plane : {1, 2}) store(plane, left / 2, top / 2, mean);
    }
  }
  ASSIGN_OR_RETURN(transparency, upload(std::move(transparency)));
  ASSIGN_OR_RETURN(tint, upload(std::move(tint)));
  return Layer(place, std::move(transparency), std::move(tint));
}

absl::Status Layer::DrawOn(const stage::Picture& picture, stage::Converter& converter) const {
  return converter.Run(pixel::Blend{transparency_.picture().Components(),
                                    tint_.picture().Components(),
                                    picture.Cropped(place_).Components()});
}

}  // namespace transcoded::graphics
