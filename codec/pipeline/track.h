#pragma once

#include <map>
#include <memory>
#include <span>

#include "codec/media/clock.h"
#include "codec/media/demuxer.h"
#include "codec/pipeline/task_output.h"
#include "codec/plan/notes.h"

namespace transcoded::pipeline {

// What the tracks of one of a task's outputs share. All of it outlives them.
struct OutputContext {
  const plan::Plan& plan;
  const plan::Limits& limits;
  const media::Demuxer& demuxer;
  media::Timeline& timeline;
  TaskOutput& output;
  media::ProgressTracker& tracker;
  plan::Notes& notes;
  // For each encoded track, beside the task's own.
  int audio_threads = 0;
};

media::Timeline TimelineOf(const plan::SourceInfo& source, const plan::Plan& plan);

// Carries one of the input's tracks to an output, to which it adds itself on opening.
class Track {
 public:
  virtual ~Track() = default;

  virtual absl::Status Process(AVPacket& packet) = 0;
  // No more of the track's packets will begin before this time on the output's clock.
  virtual absl::Status AdvanceTo(Micros /*time*/) { return absl::OkStatus(); }
  // It has all that the plan wants of it, though the input may go on.
  virtual bool IsComplete() const = 0;
  virtual absl::Status Finish() = 0;
};

// By the input's track number. Each output may have its own reader of a track.
using Tracks = std::multimap<int, std::unique_ptr<Track>>;

absl::StatusOr<std::unique_ptr<Track>> OpenSubtitleTrack(const OutputContext& context,
                                                         const plan::TrackPlan& track);
// Adds those of the plan to `tracks`.
absl::Status OpenAudioAndSubtitles(const OutputContext& context, Tracks& tracks);

// The task's loop: opens the outputs, gives each packet to its tracks, and finishes the tracks.
absl::Status RunTracks(std::span<const OutputContext> outputs, media::Demuxer& demuxer,
                       const Tracks& tracks);

}  // namespace transcoded::pipeline
