#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codec/graphics/layer.h"
#include "codec/graphics/subtitle_renderer.h"
#include "codec/plan/plan.h"

namespace transcoded::graphics {

// What an output's effects draw. Each is null if the plan has no use for it.
struct Artwork {
  const Images* images = nullptr;
  CueReader* cues = nullptr;
};

// Applies an output's effects to one rendition's pictures. Used by one thread.
class Compositor {
 public:
  // What it is given by reference or pointer must outlive it.
  static absl::StatusOr<std::unique_ptr<Compositor>> Create(const plan::EffectsPlan& effects,
                                                            const plan::EncoderSettings& rendition,
                                                            Artwork artwork, Upload upload,
                                                            plan::Notes& notes);

  // `info` is of the frame before it was converted. It draws in place, unless others share the
  // frame. One with nothing to draw on it comes back untouched.
  absl::StatusOr<stage::Frame> Apply(stage::Frame frame, bool shared, const stage::FrameInfo& info,
                                     stage::Converter& converter);

 private:
  struct TimedLayer {
    TimeRange shown;
    Layer layer;
  };

  Compositor(const plan::EffectsPlan& effects, const plan::EncoderSettings& rendition,
             CueReader* cues, Upload upload)
      : effects_(effects), rendition_(rendition), cues_(cues), upload_(std::move(upload)) {}

  PlacedImage Place(const plan::Overlay& overlay, const Image& image) const;
  absl::Status UpdateSubtitles(Micros time);

  const plan::EffectsPlan& effects_;
  const plan::EncoderSettings& rendition_;
  CueReader* cues_;
  Upload upload_;
  std::vector<TimedLayer> overlays_;
  std::unique_ptr<SubtitleRenderer> renderer_;
  std::vector<Layer> subtitles_;
};

}  // namespace transcoded::graphics
