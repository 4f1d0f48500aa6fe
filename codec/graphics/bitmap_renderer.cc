#include <algorithm>
#include <cmath>

#include "codec/graphics/subtitle_renderer.h"

namespace transcoded::graphics {
namespace {

// A narrower canvas is of standard definition, whose pixels are not square.
constexpr int kNarrowestSquareCanvas = 1280;
constexpr double kMostStretch = 1.25;

class BitmapRenderer final : public SubtitleRenderer {
 public:
  BitmapRenderer(const CueReader& cues, plan::Size picture) : cues_(cues), picture_(picture) {}

  absl::StatusOr<std::optional<std::vector<PlacedImage>>> Render(Micros /*time*/) override {
    const CueReader::BitmapCue* cue = cues_.bitmap();
    const std::optional<Micros> start =
        cue != nullptr ? std::optional(cue->time.start) : std::nullopt;
    if (std::exchange(shown_since_, start) == start) return std::nullopt;
    std::vector<PlacedImage> images;
    for (size_t i = 0; cue != nullptr && i < cue->images.size(); ++i)
      images.push_back(Fitted(cue->images[i], cue->canvas));
    return images;
  }

 private:
  // Its centre keeps its place in the picture. Its letters keep their shape, also where the video
  // has been cropped and its subtitles have not.
  PlacedImage Fitted(const PlacedImage& placed, plan::Size canvas) const {
    const double across = 1.0 * picture_.width / canvas.width;
    const double down = 1.0 * picture_.height / canvas.height;
    const double height_scale =
        canvas.width >= kNarrowestSquareCanvas ? across : std::min(down, kMostStretch * across);
    const auto scaled = [](double value, double scale) {
      return static_cast<int>(std::lround(value * scale));
    };
    const plan::Size own = placed.image.size;
    const plan::Size size{std::max(scaled(own.width, across), 1),
                          std::clamp(scaled(own.height, height_scale), 1, picture_.height)};
    const int top = scaled(placed.y + own.height / 2.0 - size.height / down / 2, down);
    return {Scaled(placed.image, size), scaled(placed.x, across),
            std::clamp(top, 0, picture_.height - size.height)};
  }

  const CueReader& cues_;
  plan::Size picture_;
  std::optional<Micros> shown_since_;
};

}  // namespace

std::unique_ptr<SubtitleRenderer> MakeBitmapRenderer(const CueReader& cues, plan::Size picture) {
  return std::make_unique<BitmapRenderer>(cues, picture);
}

}  // namespace transcoded::graphics
