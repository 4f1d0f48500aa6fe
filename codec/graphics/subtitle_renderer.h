#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codec/graphics/cue_reader.h"

namespace transcoded::graphics {

// Draws a track's cues at one size. Used by one thread.
class SubtitleRenderer {
 public:
  virtual ~SubtitleRenderer() = default;

  // What is shown at the time that its reader has read until. Unset if that is as at the last call.
  virtual absl::StatusOr<std::optional<std::vector<PlacedImage>>> Render(Micros time) = 0;
};

// The reader and the notes must outlive these.
absl::StatusOr<std::unique_ptr<SubtitleRenderer>> OpenTextRenderer(const CueReader& cues,
                                                                   plan::Shape picture,
                                                                   plan::Notes& notes);
std::unique_ptr<SubtitleRenderer> MakeBitmapRenderer(const CueReader& cues, plan::Size picture);

}  // namespace transcoded::graphics
