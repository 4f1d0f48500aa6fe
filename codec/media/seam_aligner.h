#pragma once

#include <cstdint>
#include <vector>

#include "codec/media/audio_conformer.h"
#include "codec/plan/plan.h"

namespace transcoded::media {

// Makes a stretch of audio meet its neighbours to the sample, though each is decoded by itself.
//
// A decoder that starts in the middle of a track knows its place only from a timestamp, which
// Matroska rounds to a millisecond, and a recorder may have let drift. So at each seam both sides
// put the same frame exactly at its timestamp, and between the seams the audio is stretched by the
// few samples that this takes. It holds all of its audio, which must be planar floats. Used by one
// thread.
class SeamAligner {
 public:
  SeamAligner(plan::Seams seams, AudioConformer::Sink sink)
      : seams_(seams), sink_(std::move(sink)) {}

  // For each frame of the source: its timestamp, and how much later than that it was placed.
  void Observe(int64_t time, int64_t lateness);
  // The conformed audio, from zero on. All frames but the last have one size.
  absl::Status Add(AvFramePtr frame) {
    frames_.push_back(std::move(frame));
    return absl::OkStatus();
  }
  absl::Status Flush();

 private:
  double LatenessAt(int64_t time) const;
  std::vector<float> SamplesOf(int channel) const;

  plan::Seams seams_;
  AudioConformer::Sink sink_;
  // Those of the last frame that begins at or before each seam.
  int64_t begin_lateness_ = 0;
  int64_t end_lateness_ = 0;
  std::vector<AvFramePtr> frames_;
};

}  // namespace transcoded::media
