#pragma once

#include <optional>

#include "codec/media/audio_conformer.h"
#include "codec/media/filter_graph.h"
#include "codec/plan/plan.h"

namespace transcoded::media {

// Applies a gain and a fade to audio, once it has the output's channels and rate. Nothing moves in
// time. Used by one thread.
class AudioLeveller {
 public:
  // The sink gets floats, in frames of any size.
  AudioLeveller(AudioConformer::Format format, const plan::TrackPlan& track,
                FilterGraph::Sink sink);
  AudioLeveller(const AudioLeveller&) = delete;
  AudioLeveller& operator=(const AudioLeveller&) = delete;

  absl::Status Push(const AVFrame& frame, int64_t time) { return conformer_.Push(frame, time); }
  absl::Status Flush();

 private:
  absl::Status Level(const AVFrame& frame);

  plan::Gain gain_;
  std::optional<plan::Fade> fade_;
  FilterGraph::Sink sink_;
  AudioConformer conformer_;
  // Opened with the first frame.
  std::optional<FilterGraph> graph_;
};

}  // namespace transcoded::media
