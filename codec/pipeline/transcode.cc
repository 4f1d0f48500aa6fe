#include "codec/pipeline/transcode.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/media/probe.h"
#include "codec/pipeline/idle_inputs.h"
#include "codec/pipeline/join.h"
#include "codec/pipeline/length_check.h"
#include "codec/pipeline/part_file.h"
#include "codec/pipeline/stage_factory.h"
#include "codec/pipeline/stretch.h"
#include "codec/pipeline/track.h"
#include "codec/plan/part_plan.h"

namespace transcoded {
namespace {

struct Input {
  std::unique_ptr<Demuxer> demuxer;
  Planned planned;
};

// Copying needs the video's reordering delay, and field rate needs to know of interlacing.
Demuxer::Analysis AnalysisFor(const Request& request) {
  const bool thorough = request.deinterlace == DeinterlaceMode::kField ||
                        std::any_of(request.renditions.begin(), request.renditions.end(),
                                    [](const auto& one) { return one.codec == VideoCodec::kCopy; });
  return thorough ? Demuxer::Analysis::kThorough : Demuxer::Analysis::kQuick;
}

// `idle` is the same input, as an earlier part left it.
absl::StatusOr<Input> OpenInput(ByteSource& source, const Request& request, const Limits& limits,
                                std::optional<ProbedInput> idle = {}) {
  Input input;
  if (idle) {
    input = {std::move(idle->demuxer), {std::move(idle->source)}};
  } else {
    ASSIGN_OR_RETURN(input.demuxer,
                     Demuxer::Open(source, limits, AnalysisFor(request), request.program));
    if (request.start > Micros(0)) RETURN_IF_ERROR(input.demuxer->DistrustRestartingClock());
    ASSIGN_OR_RETURN(input.planned.source, Probe(*input.demuxer, limits));
  }
  ASSIGN_OR_RETURN(input.planned.plan, MakePlan(input.planned.source, request, limits));
  return input;
}

// Runs each kind of Share, once.
class Task {
 public:
  Task(Destination& destination, const Input& input, const Limits& limits,
       const StagePlacement& placement, ProgressTracker& tracker)
      : source_(input.planned.source),
        destination_(destination),
        demuxer_(*input.demuxer),
        plan_(input.planned.plan),
        limits_(limits),
        placement_(placement),
        tracker_(tracker),
        timeline_(plan_.origin, plan_.skip),
        notes_(plan_.notes) {
    if (source_.duration) timeline_.stated_end = *source_.duration - plan_.skip;
    timeline_.end = plan_.end;
  }

  absl::StatusOr<Report> operator()(const WholeJob& /*whole*/) {
    RETURN_IF_ERROR(SeekToStart());
    Outputs outputs(plan_, FileWriter(), tracker_, Micros(0));
    RETURN_IF_ERROR(Run(outputs, nullptr));
    if (outputs.reached() <= Micros(0))
      return Error(kBadInput, "nothing in the input can be played");
    WarnOfFlaws();
    RETURN_IF_ERROR(CheckLengths(ContextFor(outputs), source_));
    return Finish(outputs);
  }

  absl::StatusOr<Report> operator()(const VideoPart& part) {
    if (!plan_.splittable || !plan_.video) return Unsplittable();
    const VideoPlan& video = *plan_.video;
    ASSIGN_OR_RETURN(const Stretch stretch,
                     SeekToStretch(demuxer_, plan_, video, part.begin, part.end));
    if (!stretch.begin) RETURN_IF_ERROR(SeekToStart());
    const bool stills = IsStills(plan_.container);
    const Micros begin = ToMicros(stretch.begin.value_or(0), video.time_base);
    Outputs outputs(plan_, stills ? FileWriter() : MakePartWriter(destination_, part.file_name),
                    tracker_, begin);
    RETURN_IF_ERROR(Run(outputs, &stretch));
    // Stills have no join that would do it.
    if (stills && !stretch.end) RETURN_IF_ERROR(CheckLengthsOfSplitJob(outputs, begin));
    return Finish(outputs);
  }

  absl::StatusOr<Report> operator()(const AudioPart& part) {
    if (!plan_.splittable || plan_.tracks.empty()) return Unsplittable();
    RETURN_IF_ERROR(SeekToStart());
    Outputs outputs(plan_, MakePartWriter(destination_, part.file_name), tracker_, std::nullopt);
    TaskContext task = ContextFor(outputs);
    task.audio_threads = std::max<int>(1, placement_.cpu_threads / std::ssize(plan_.tracks));
    ASSIGN_OR_RETURN(const Tracks tracks, OpenSoundTracks(task));
    RETURN_IF_ERROR(RunTracks(task, demuxer_, tracks, report_));
    if (timeline_.leaps > 0) return Error(kCannotSplit, "the sound's timestamps need repair");
    return Finish(outputs);
  }

  absl::StatusOr<Report> operator()(const JoinOfParts& parts) {
    if (!plan_.splittable || IsStills(plan_.container)) return Unsplittable();
    Outputs outputs(plan_, FileWriter(), tracker_, std::nullopt);
    RETURN_IF_ERROR(JoinParts(ContextFor(outputs), parts));
    RETURN_IF_ERROR(CheckLengthsOfSplitJob(outputs, Micros(0)));
    return Finish(outputs);
  }

 private:
  static absl::Status Unsplittable() { return Error(kCannotSplit, "the plan has no such part"); }

  TaskContext ContextFor(Outputs& outputs) {
    return {plan_, limits_, demuxer_, timeline_, outputs, tracker_, notes_};
  }

  std::unique_ptr<OutputWriter> FileWriter() {
    return MakeFileWriter(plan_, destination_, demuxer_.format());
  }

  absl::Status SeekToStart() {
    if (plan_.skip == Micros(0) || (plan_.video && !plan_.video->source.has_timestamps)) {
      return absl::OkStatus();
    }
    return demuxer_.SeekBefore(plan_.video ? plan_.video->source.track : plan_.tracks.front().track,
                               plan_.origin);
  }

  // Every track, or only a stretch of the video.
  absl::Status Run(Outputs& outputs, const Stretch* stretch) {
    const TaskContext task = ContextFor(outputs);
    ASSIGN_OR_RETURN(const std::unique_ptr<StageFactory> stages,
                     StageFactory::Create(plan_, placement_, tracker_, notes_));
    Tracks tracks;
    if (const std::optional<VideoPlan>& video = plan_.video) {
      ASSIGN_OR_RETURN(tracks[video->source.track], OpenVideoTrack(task, *video, *stages, stretch));
    }
    if (stretch == nullptr) {
      ASSIGN_OR_RETURN(Tracks others, OpenSoundTracks(task));
      tracks.merge(others);
    }
    return RunTracks(task, demuxer_, tracks, report_);
  }

  void WarnOfFlaws() {
    if (timeline_.leaps > 0) {
      notes_.Warn(Warning::kTimestampsRepaired,
                  absl::StrFormat("the input's clock leaps %d time(s); the output's runs steadily",
                                  timeline_.leaps));
    }
    if (demuxer_.saw_damage()) {
      notes_.Warn(Warning::kInputDamaged,
                  "the input is damaged in places; what could be read was kept");
    }
  }

  // A share of a job does not know what the others found. A whole task will.
  absl::Status CheckLengthsOfSplitJob(Outputs& outputs, Micros from) {
    const absl::Status status = CheckLengths(ContextFor(outputs), source_, from);
    return Is(status, kOutputMismatch) ? Error(kCannotSplit, status.message()) : status;
  }

  absl::StatusOr<Report> Finish(Outputs& outputs) {
    WarnOfFlaws();
    if (plan_.strict) RETURN_IF_ERROR(notes_.CheckNothingIsLost());
    RETURN_IF_ERROR(outputs.Finish(report_));
    report_.frames = tracker_.frames();
    report_.notes = notes_;
    return report_;
  }

  const SourceInfo& source_;
  Destination& destination_;
  Demuxer& demuxer_;
  const Plan& plan_;
  const Limits& limits_;
  const StagePlacement& placement_;
  ProgressTracker& tracker_;
  Timeline timeline_;
  Notes notes_;
  Report report_;
};

absl::StatusOr<Report> TranscodePart(ByteSource& source, Destination& destination,
                                     const Request& request, const Limits& limits,
                                     const StagePlacement& placement, ProgressTracker& tracker,
                                     const VideoPart& part) {
  const std::string identity = source.Identity();
  const std::string key = absl::StrCat(static_cast<int>(AnalysisFor(request)), " ", identity);
  // The first part does not seek.
  const bool reuses = !identity.empty() && part.begin > Micros(0);
  ASSIGN_OR_RETURN(Input input,
                   OpenInput(source, request, limits,
                             reuses ? IdleInputs::Get().Take(key, source) : std::nullopt));
  TightenCapsForParts(input.planned.plan);
  ASSIGN_OR_RETURN(Report report, Task(destination, input, limits, placement, tracker)(part));
  const std::optional<VideoInfo>& video = input.planned.source.video;
  if (reuses && video && input.demuxer->SeeksRepeatably(video->track)) {
    IdleInputs::Get().Put(key, {std::move(input.demuxer), std::move(input.planned.source)});
  }
  return report;
}

}  // namespace

void ReleaseIdleInputs() { IdleInputs::Get().ReleaseStale(); }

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
  // An input that cannot seek may still be read from the top.
  input.planned.max_parts = CountPossibleParts(*input.demuxer, input.planned.plan).value_or(0);
  return std::move(input.planned);
}

absl::StatusOr<Report> Transcode(ByteSource& source, Destination& destination,
                                 const Request& request, const Limits& limits,
                                 const StagePlacement& placement, ProgressTracker& tracker,
                                 const Share& share) {
  if (const auto* part = std::get_if<VideoPart>(&share)) {
    return TranscodePart(source, destination, request, limits, placement, tracker, *part);
  }
  ASSIGN_OR_RETURN(const Input input, OpenInput(source, request, limits));
  const Plan& plan = input.planned.plan;
  ASSIGN_OR_RETURN(Report report,
                   std::visit(Task(destination, input, limits, placement, tracker), share));
  const bool last_task =
      std::holds_alternative<WholeJob>(share) || std::holds_alternative<JoinOfParts>(share);
  if (plan.poster && last_task) {
    ASSIGN_OR_RETURN(const Input again, OpenInput(source, *plan.poster, limits));
    const StagePlacement in_software{.cpu_threads = placement.cpu_threads};
    ASSIGN_OR_RETURN(const Report poster,
                     Task(destination, again, limits, in_software, tracker)(WholeJob{}));
    report.files.push_back(poster.files.front());
  }
  return report;
}

}  // namespace transcoded
