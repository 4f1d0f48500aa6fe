#pragma once

#include <memory>

#include "codec/chain/placement.h"
#include "codec/media/output_writer.h"
#include "codec/pipeline/part_range.h"
#include "codec/pipeline/track.h"

namespace transcoded::pipeline {

// How much of its outputs a pass over the input makes.
struct PassScope {
  bool video = true;
  bool other_tracks = true;
  // Set for a video part.
  const PartRange* range = nullptr;
};

// Moves to where decoding must begin, for the frames from `time` on to be right. That is on the
// input's clock, and `lead` is as in SeekBefore.
absl::Status SeekForDecoding(media::Demuxer& demuxer, const plan::VideoInfo& video, Micros time,
                             Micros lead);

// Moves to where a plan's tracks must be read from.
absl::Status SeekToStart(media::Demuxer& demuxer, const plan::Plan& plan);

// Opens the outputs' tracks, and reads the input into them from where the demuxer stands.
absl::Status RunOutputs(std::span<const OutputContext> outputs, media::Demuxer& demuxer,
                        const chain::StagePlacement& placement, const PassScope& scope = {});

// Reads a task's input once more, apart from its main pass, to measure it or to fetch one picture.
// All that it refers to outlives it.
struct ExtraPass {
  const ProbedInput& input;
  const plan::Limits& limits;
  media::ProgressTracker& tracker;
  chain::StagePlacement placement;
  int audio_threads = 0;
  // When set, the pass starts reading where this plan would.
  const plan::Plan* seeks_like = nullptr;

  absl::StatusOr<Report> Run(const plan::Plan& plan,
                             std::unique_ptr<media::OutputWriter> writer) const;
};

}  // namespace transcoded::pipeline
