#pragma once

#include <map>
#include <memory>
#include <span>

#include "codec/media/clock.h"
#include "codec/media/demuxer.h"
#include "codec/pipeline/input.h"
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
  // Null for a live channel, which has no further inputs here.
  const ProbedInput* input = nullptr;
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

// In place of a number, for a track that reads a further input by itself. It is given no packets,
// and its AdvanceTo makes it write what lies before that time.
inline constexpr int kSidecar = -1;
absl::StatusOr<std::unique_ptr<Track>> OpenSidecar(const OutputContext& context,
                                                   const plan::TrackPlan& track);
absl::Status AdvanceSidecars(const Tracks& tracks, Micros time);
// Lets the sidecars go on side by side from that time to their ends, and then finishes every track.
// The sidecars come last, since they may need to know where the others have ended.
absl::Status FinishTracks(const Tracks& tracks, Micros time);

// Gives a packet to each reader of its track. A reader may change it.
absl::Status Dispatch(AVPacket& packet, const Tracks& tracks);

// MP4 counts a cue's length, and the gap before it, in 32 bits.
inline constexpr Micros kLatestCue = std::chrono::hours(24 * 20);

absl::StatusOr<std::unique_ptr<Track>> OpenSubtitleTrack(const OutputContext& context,
                                                         const plan::TrackPlan& track);
// These add the readers of one of the plan's tracks, or of all, to `tracks`.
absl::Status OpenTrack(const OutputContext& context, const plan::TrackPlan& track, Tracks& tracks);
absl::Status OpenAudioAndSubtitles(const OutputContext& context, Tracks& tracks);

// A long pause in the video is real if the sound goes on. So where video is read without its sound,
// this adds a reader that only follows the sound's times.
void AddPauseWitness(const OutputContext& context, Tracks& tracks);

// Once the input has been read: tells of its damage, and of the leaps of its clock.
void WarnOfFlaws(const OutputContext& context);

// The task's loop: opens the outputs, gives each packet to its tracks, and finishes the tracks.
absl::Status RunTracks(std::span<const OutputContext> outputs, media::Demuxer& demuxer,
                       const Tracks& tracks);

}  // namespace transcoded::pipeline
