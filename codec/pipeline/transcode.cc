#include "codec/pipeline/transcode.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/media/probe.h"
#include "codec/pipeline/stage_factory.h"
#include "codec/pipeline/track.h"

namespace transcoded {
namespace {

// Tracks are interleaved more closely than this, so one that is silent for so long has ended.
constexpr Micros kLongestInterleave = std::chrono::seconds(10);
// Headers round their durations, and count padding that is not played.
constexpr Micros kDurationTolerance = std::chrono::milliseconds(500);

// By the input's track number.
using Tracks = std::map<int, std::unique_ptr<Track>>;

struct Input {
  std::unique_ptr<Demuxer> demuxer;
  Planned planned;
};

absl::StatusOr<Input> OpenInput(ByteSource& source, const Request& request, const Limits& limits) {
  // Copying needs the video's reordering delay, and field rate needs to know of interlacing.
  const bool thorough = request.deinterlace == DeinterlaceMode::kField ||
                        std::any_of(request.renditions.begin(), request.renditions.end(),
                                    [](const auto& one) { return one.codec == VideoCodec::kCopy; });
  Input input;
  ASSIGN_OR_RETURN(input.demuxer, Demuxer::Open(source, limits,
                                                thorough ? Demuxer::Analysis::kThorough
                                                         : Demuxer::Analysis::kQuick));
  ASSIGN_OR_RETURN(input.planned.source, Probe(*input.demuxer, limits));
  ASSIGN_OR_RETURN(input.planned.plan, MakePlan(input.planned.source, request, limits));
  return input;
}

absl::StatusOr<Tracks> OpenTracks(const TaskContext& task, StageFactory& stages) {
  Tracks tracks;
  if (const std::optional<VideoPlan>& video = task.plan.video) {
    ASSIGN_OR_RETURN(tracks[video->source.track], OpenVideoTrack(task, *video, stages));
  }
  for (const TrackPlan& track : task.plan.tracks) {
    const auto open = track.kind == TrackKind::kAudio ? OpenAudioTrack : OpenSubtitleTrack;
    ASSIGN_OR_RETURN(tracks[track.track], open(task, track));
  }
  return tracks;
}

// Whether the plan's end has been reached, so that the rest of the input need not be read.
bool IsPastEnd(const TaskContext& task, const Tracks& tracks, const AVPacket& packet) {
  if (!task.plan.end) return false;
  const auto complete = [](const auto& entry) { return entry.second->IsComplete(); };
  if (std::all_of(tracks.begin(), tracks.end(), complete)) return true;
  const bool video_complete =
      task.plan.video && tracks.at(task.plan.video->source.track)->IsComplete();
  return video_complete && packet.pts != AV_NOPTS_VALUE &&
         ToMicros(packet.pts, task.demuxer.stream(packet.stream_index).time_base) >
             *task.plan.end + kLongestInterleave - task.timeline.offset;
}

absl::Status Pump(const TaskContext& task, Demuxer& demuxer, const Tracks& tracks) {
  for (;;) {
    RETURN_IF_ERROR(task.monitor.Step());
    ASSIGN_OR_RETURN(const PacketPtr packet, demuxer.Read());
    if (!packet || IsPastEnd(task, tracks, *packet)) return absl::OkStatus();
    const auto track = tracks.find(packet->stream_index);
    if (track != tracks.end()) RETURN_IF_ERROR(track->second->Process(*packet));
  }
}

void NoteFlawsOfInput(const TaskContext& task) {
  const Micros reached = task.outputs.reached();
  const std::optional<Micros>& expected = task.plan.expected_duration;
  if (task.timeline.leaps > 0) {
    task.notes.Add(absl::StrFormat("the input's clock leaps %d time(s); the output's runs steadily",
                                   task.timeline.leaps));
  } else if (expected && !task.plan.live && *expected - reached > kDurationTolerance) {
    task.notes.Add(absl::StrFormat("the input is cut short: %.1f s of its %.1f s are missing",
                                   ToSeconds(*expected - reached), ToSeconds(*expected)));
  } else if (task.demuxer.saw_damage()) {
    task.notes.Add("the input is damaged in places; what could be read was kept");
  }
  if (task.demuxer.has_late_tracks()) {
    task.notes.Add("tracks that first appear well into the input were dropped");
  }
}

}  // namespace

void SetUpCodecLibraries() {
  av_log_set_level(AV_LOG_QUIET);
  // SVT-AV1 has its own log, and no other switch for it.
  setenv("SVT_LOG", "0", 1);
}

absl::StatusOr<SourceInfo> Inspect(ByteSource& source, const Limits& limits) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Demuxer> demuxer,
                   Demuxer::Open(source, limits, Demuxer::Analysis::kThorough));
  return Probe(*demuxer, limits);
}

absl::StatusOr<Planned> InspectAndPlan(ByteSource& source, const Request& request,
                                       const Limits& limits) {
  ASSIGN_OR_RETURN(Input input, OpenInput(source, request, limits));
  return std::move(input.planned);
}

absl::StatusOr<Report> Transcode(ByteSource& source, Destination& destination,
                                 const Request& request, const Limits& limits,
                                 const Placement& placement, Monitor& monitor) {
  ASSIGN_OR_RETURN(const Input input, OpenInput(source, request, limits));
  const Plan& plan = input.planned.plan;
  Demuxer& demuxer = *input.demuxer;
  if (plan.skip > Micros(0) && (!plan.video || plan.video->source.has_timestamps)) {
    const int guide = plan.video ? plan.video->source.track : plan.tracks.front().track;
    RETURN_IF_ERROR(demuxer.SeekBefore(guide, plan.origin));
  }

  Notes notes;
  for (const std::string& note : plan.notes) notes.Add(note);
  Timeline timeline(plan.origin, plan.skip);
  Outputs outputs(plan, monitor);
  const TaskContext task{plan, limits, demuxer, timeline, outputs, monitor, notes};
  ASSIGN_OR_RETURN(const std::unique_ptr<StageFactory> stages,
                   StageFactory::Create(plan, placement, monitor, notes));
  ASSIGN_OR_RETURN(const Tracks tracks, OpenTracks(task, *stages));
  RETURN_IF_ERROR(outputs.Open(destination, demuxer.format()));

  RETURN_IF_ERROR(Pump(task, demuxer, tracks));

  Report report;
  for (const OutputPlan& output : plan.outputs) report.files.push_back({output.file_name});
  for (const auto& [number, track] : tracks) RETURN_IF_ERROR(track->Finish(report));
  if (outputs.reached() <= Micros(0)) return Error(kBadInput, "nothing in the input can be played");
  RETURN_IF_ERROR(outputs.Finish());
  NoteFlawsOfInput(task);
  for (size_t i = 0; i < report.files.size(); ++i) report.files[i].bytes = outputs.size(i);
  report.frames = monitor.frames();
  report.duration = outputs.reached();
  report.notes = notes.lines();
  return report;
}

}  // namespace transcoded
