#include "codec/graphics/compositor.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"
#include "codec/pixel/blend.h"

namespace transcoded::graphics {
namespace {

// A frame's time may have been rounded to just before the cue that begins with it.
constexpr Micros kTickSlack(100);

float LevelAt(const std::optional<plan::Fade>& fade, Micros time) {
  if (!fade) return 1;
  return static_cast<float>(
      std::clamp(ToSeconds(std::min(time, fade->end - time)) / ToSeconds(fade->length), 0.0, 1.0));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Compositor>> Compositor::Create(
    const plan::EffectsPlan& effects, const plan::EncoderSettings& rendition, Artwork artwork,
    Upload upload, plan::Notes& notes) {
  std::unique_ptr<Compositor> self(
      new Compositor(effects, rendition, artwork.cues, std::move(upload)));
  for (const plan::Overlay& overlay : effects.overlays) {
    ASSIGN_OR_RETURN(std::optional<Layer> layer,
                     Layer::Create(self->Place(overlay, artwork.images->at(overlay.input)),
                                   static_cast<float>(overlay.opacity), rendition.size,
                                   rendition.color, self->upload_));
    if (layer) self->overlays_.push_back({overlay.shown, *std::move(layer)});
  }
  if (artwork.cues != nullptr) {
    ASSIGN_OR_RETURN(
        self->renderer_,
        artwork.cues->is_text()
            ? OpenTextRenderer(*artwork.cues, {rendition.size, rendition.pixel_aspect}, notes)
            : MakeBitmapRenderer(*artwork.cues, rendition.size));
  }
  return self;
}

// It is shrunk until it fits, and its margins give way before it leaves the picture.
PlacedImage Compositor::Place(const plan::Overlay& overlay, const Image& image) const {
  const plan::Size picture = rendition_.size;
  const double pixel_aspect = av_q2d(rendition_.pixel_aspect);
  const double wanted = overlay.width_percent > 0
                            ? overlay.width_percent / 100 * picture.width
                            : image.size.width / pixel_aspect * picture.width / effects_.full_width;
  const double height_to_width = pixel_aspect * image.size.height / image.size.width;
  const double width = std::min({wanted, 1.0 * picture.width, picture.height / height_to_width});
  const auto whole = [](double value) { return static_cast<int>(std::lround(value)); };
  const plan::Size size{std::max(whole(width), 1), std::max(whole(width * height_to_width), 1)};
  const double margin = overlay.margin_percent / 100 * picture.width;
  // On a whole chroma sample, which keeps its edges sharp.
  const auto offset = [&](int room, int third, double gap) {
    const int edge = std::min(whole(gap), room / 2);
    return (third == 0 ? edge : third == 1 ? room / 2 : room - edge) / 2 * 2;
  };
  return {Scaled(image, size), offset(picture.width - size.width, overlay.column, margin),
          offset(picture.height - size.height, overlay.row, margin * pixel_aspect)};
}

absl::Status Compositor::UpdateSubtitles(Micros time) {
  RETURN_IF_ERROR(cues_->ReadUntil(time));
  ASSIGN_OR_RETURN(const std::optional<std::vector<PlacedImage>> images, renderer_->Render(time));
  if (!images) return absl::OkStatus();
  subtitles_.clear();
  for (const PlacedImage& image : *images) {
    ASSIGN_OR_RETURN(std::optional<Layer> layer,
                     Layer::Create(image, 1, rendition_.size, rendition_.color, upload_));
    if (layer) subtitles_.push_back(*std::move(layer));
  }
  return absl::OkStatus();
}

absl::StatusOr<stage::Frame> Compositor::Apply(stage::Frame frame, bool shared,
                                               const stage::FrameInfo& info,
                                               stage::Converter& converter) {
  const Micros time = ToMicros(info.pts, rendition_.time_base);
  const Micros late = time + kTickSlack;
  std::vector<const Layer*> layers;
  for (const auto& [shown, layer] : overlays_) {
    if (shown.start <= late && late < shown.end) layers.push_back(&layer);
  }
  // The subtitles are those of the main input.
  if (const plan::Piece* piece = info.piece;
      renderer_ && (piece == nullptr || piece->input.empty())) {
    RETURN_IF_ERROR(UpdateSubtitles(
        late + (piece != nullptr ? piece->from - piece->at : effects_.source_start)));
    for (const Layer& layer : subtitles_) layers.push_back(&layer);
  }
  const float level = LevelAt(effects_.fade, time);
  if (layers.empty() && level == 1) return frame;

  const pixel::Planes converted = frame.picture().Components();
  const float black = rendition_.color.full_range ? 0 : pixel::kBlackLuma;
  if (shared) {
    ASSIGN_OR_RETURN(stage::Frame copy,
                     converter.NewFrame(frame.picture().format, frame.picture().size));
    RETURN_IF_ERROR(converter.Run(pixel::Dim{converted, copy.picture().Components(), 1, black}));
    frame = std::move(copy);
  }
  for (const Layer* layer : layers) RETURN_IF_ERROR(layer->DrawOn(frame.picture(), converter));
  const pixel::Planes drawn = frame.picture().Components();
  if (level < 1) RETURN_IF_ERROR(converter.Run(pixel::Dim{drawn, drawn, level, black}));
  return frame;
}

}  // namespace transcoded::graphics
