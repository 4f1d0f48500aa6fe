#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "codec/media/byte_io.h"
#include "codec/plan/geometry.h"

namespace transcoded::graphics {

// sRGB with opacity. The colours are multiplied by it, so that scaling leaves no fringe.
struct Image {
  using Pixel = std::array<uint16_t, 4>;
  static constexpr int kAlpha = 3;
  static constexpr float kFull = 65535;

  // Transparent.
  explicit Image(plan::Size size = {}) : size(size), pixels(size_t{1} * size.width * size.height) {}

  Pixel& At(int x, int y) { return pixels[size_t{1} * y * size.width + x]; }
  const Pixel& At(int x, int y) const { return pixels[size_t{1} * y * size.width + x]; }
  // Paints over one pixel. The colour is 0xRRGGBB, and the opacity from 0 to 1.
  void Paint(int x, int y, uint32_t color, float opacity);

  plan::Size size;
  std::vector<Pixel> pixels;
};

// An image, and where its top left corner lies on a picture.
struct PlacedImage {
  Image image;
  int x = 0;
  int y = 0;
};

// By the name of the input.
using Images = std::map<std::string, Image>;

// A PNG or a JPEG, upright.
absl::StatusOr<Image> ReadImage(media::ByteSource& file);

Image Scaled(const Image& image, plan::Size size);

}  // namespace transcoded::graphics
