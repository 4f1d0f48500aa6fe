#include "codec/pipeline/track.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded {
namespace {

// Tracks are interleaved more closely than this, so one that is silent for so long has ended.
constexpr Micros kLongestInterleave = std::chrono::seconds(10);

// Whether the tracks have all that they want, so that the rest of the input need not be read.
bool IsPastEnd(const TaskContext& task, const Tracks& tracks, const AVPacket& packet) {
  const auto kind = [&](int track) { return task.demuxer.stream(track).codecpar->codec_type; };
  bool any_complete = false;
  bool all_complete = true;
  for (const auto& [number, track] : tracks) {
    if (kind(number) == AVMEDIA_TYPE_SUBTITLE) continue;
    if (kind(number) == AVMEDIA_TYPE_VIDEO && !track->IsComplete()) return false;
    any_complete = any_complete || track->IsComplete();
    all_complete = all_complete && track->IsComplete();
  }
  if (any_complete && all_complete) return true;
  return task.plan.end && task.plan.video && packet.pts != AV_NOPTS_VALUE &&
         ToMicros(packet.pts, task.demuxer.stream(packet.stream_index).time_base) >
             *task.plan.end + kLongestInterleave - task.timeline.offset;
}

}  // namespace

absl::StatusOr<Tracks> OpenSoundTracks(const TaskContext& task) {
  Tracks tracks;
  for (const TrackPlan& track : task.plan.tracks) {
    const auto open = track.kind == TrackKind::kAudio ? OpenAudioTrack : OpenSubtitleTrack;
    ASSIGN_OR_RETURN(tracks[track.track], open(task, track));
  }
  return tracks;
}

absl::Status RunTracks(const TaskContext& task, Demuxer& demuxer, const Tracks& tracks,
                       Report& report) {
  for (int number = 0; number < demuxer.track_count(); ++number) {
    if (!tracks.contains(number)) demuxer.Ignore(number);
  }
  RETURN_IF_ERROR(task.outputs.Open());
  for (;;) {
    RETURN_IF_ERROR(task.monitor.Step());
    ASSIGN_OR_RETURN(const PacketPtr packet, demuxer.Read());
    if (!packet || IsPastEnd(task, tracks, *packet)) break;
    const auto track = tracks.find(packet->stream_index);
    if (track != tracks.end()) RETURN_IF_ERROR(track->second->Process(*packet));
  }
  for (const auto& [number, track] : tracks) RETURN_IF_ERROR(track->Finish(report));
  return absl::OkStatus();
}

}  // namespace transcoded
