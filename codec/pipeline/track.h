#pragma once

#include <map>
#include <memory>

#include "codec/media/clock.h"
#include "codec/media/demuxer.h"
#include "codec/pipeline/outputs.h"
#include "codec/pipeline/report.h"
#include "codec/plan/notes.h"

namespace transcoded {

class StageFactory;
struct Stretch;

// What a task's tracks share. All of it outlives them.
struct TaskContext {
  const Plan& plan;
  const Limits& limits;
  const Demuxer& demuxer;
  Timeline& timeline;
  Outputs& outputs;
  ProgressTracker& tracker;
  Notes& notes;
  // For each encoded track, beside the task's own.
  int audio_threads = 0;
};

// Carries one of the input's tracks to the outputs, to which it adds itself on opening.
class Track {
 public:
  virtual ~Track() = default;

  virtual absl::Status Process(AVPacket& packet) = 0;
  // No more of the track's packets will begin before this time on the output's clock.
  virtual absl::Status AdvanceTo(Micros /*time*/) { return absl::OkStatus(); }
  // It has all that the plan wants of it, though the input may go on.
  virtual bool IsComplete() const = 0;
  virtual absl::Status Finish(Report& report) = 0;
};

// With a stretch, only that part of the video.
absl::StatusOr<std::unique_ptr<Track>> OpenVideoTrack(const TaskContext& task,
                                                      const VideoPlan& video, StageFactory& stages,
                                                      const Stretch* stretch);
absl::StatusOr<std::unique_ptr<Track>> OpenSubtitleTrack(const TaskContext& task,
                                                         const TrackPlan& track);

// By the input's track number.
using Tracks = std::map<int, std::unique_ptr<Track>>;

// The plan's audio and subtitles.
absl::StatusOr<Tracks> OpenSoundTracks(const TaskContext& task);

// The task's loop: opens the outputs, gives each packet to its track, and finishes the tracks.
absl::Status RunTracks(const TaskContext& task, Demuxer& demuxer, const Tracks& tracks,
                       Report& report);

}  // namespace transcoded
