#include "server/daemon/jobs/join.h"

#include <algorithm>
#include <list>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/quality_scale.h"
#include "base/status_macros.h"
#include "server/daemon/jobs/results.h"
#include "server/daemon/jobs/split_run.h"

namespace transcoded::jobs {
namespace {

// What the tasks of a split job have made of one output.
struct OutputParts {
  std::vector<FinishedOutput> video;  // In order. Each entry is a file, unless they are stills.
  std::string audio;                  // Empty if there is none.
  v1::TranscodeResult sum;
};

// `position` is that of the output among the split ones.
OutputParts CollectParts(const Journal& journal, const JobSplit& plan, int position) {
  OutputParts parts{.video = std::vector<FinishedOutput>(plan.split.parts)};
  v1::TranscodeResult audio;
  for (const stored::FinishedTask& task : journal.finished()) {
    if (task.part() >= 0) parts.video.at(task.part()) = {task.file_name(), task.results(position)};
    if (task.part() != kAudioPart || task.output() != plan.split_outputs[position]) continue;
    parts.audio = task.file_name();
    audio = task.results(0);
  }
  for (const FinishedOutput& part : parts.video) AddPartResult(part.result, parts.sum);
  AddNotes(audio, parts.sum);
  *parts.sum.mutable_loudness() = audio.loudness();
  return parts;
}

absl::StatusOr<std::string> JoinStills(const FileJobContext& context, int output,
                                       const OutputParts& parts) {
  // A whole task can say why.
  if (parts.sum.frames() == 0) return Error(kCannotSplit, "no part made a still");
  const v1::TranscodeSpec& spec = context.job.outputs()[output].spec;
  if (spec.frame_count() > 0 && parts.sum.frames() != spec.frame_count())
    return Error(kCannotSplit, "the parts made the wrong number of stills");
  std::string folder = context.workspaces.NewName();
  // Without a frame rate, a part cannot know its first number.
  const bool numbers_are_final = spec.frame_rate() > 0 || spec.frame_count() > 0;
  RETURN_IF_ERROR(GatherStills(context.workspaces[output], parts.video,
                               context.job.plan(output).file_names(0), numbers_are_final, folder));
  return folder;
}

wire::RunTask JoinCommand(const Journal& journal, const OutputParts& parts) {
  wire::RunTask run = NewSplitTask(journal);
  for (const FinishedOutput& part : parts.video) run.mutable_join()->add_video_parts(part.entry);
  run.mutable_join()->set_audio_part(parts.audio);
  return run;
}

absl::Status AcceptJoin(const FileTask& join, FinishedOutput& output) {
  const v1::TranscodeResult& joined = join.result(0);
  if (joined.frames() != output.result.frames()) {
    return Error(kCannotSplit, absl::StrCat("the parts made ", output.result.frames(),
                                            " frames, but ", joined.frames(), " were joined"));
  }
  output.entry = join.entry();
  *output.result.mutable_duration() = joined.duration();
  *output.result.mutable_files() = joined.files();
  AddNotes(joined, output.result);
  return absl::OkStatus();
}

// Each file's VMAF is the mean over the frames of all its parts.
void AddScores(const std::vector<FinishedOutput>& parts, v1::TranscodeResult& joined) {
  // Keeps the result well within the 4 MiB that gRPC's clients take.
  constexpr int kMostListedStretches = 30'000;
  int listed = 0;
  for (const FinishedOutput& part : parts) {
    const double share = static_cast<double>(part.result.frames()) / joined.frames();
    for (const v1::OutputFile& made : part.result.files()) {
      // The join may have dropped a rung.
      const auto file =
          std::ranges::find(*joined.mutable_files(), made.file_name(), &v1::OutputFile::file_name);
      if (!made.has_vmaf() || file == joined.mutable_files()->end()) continue;
      file->set_vmaf(file->vmaf() + share * made.vmaf());
      listed += made.qualities_size();
      if (listed <= kMostListedStretches) {
        file->mutable_qualities()->MergeFrom(made.qualities());
      } else {
        AddNote(kQualitiesLeftOut, joined);
      }
    }
  }
}

absl::Status AwaitJoins(const FileJobContext& context, std::list<FileTask>& joins,
                        std::vector<FinishedOutput>& outputs) {
  while (true) {
    for (auto join = joins.begin(); join != joins.end();) {
      ASSIGN_OR_RETURN(const bool done, join->Advance());
      if (done) RETURN_IF_ERROR(AcceptJoin(*join, outputs[join->outputs().front()]));
      join = done ? joins.erase(join) : std::next(join);
    }
    RETURN_IF_ERROR(context.workspaces.ChargeQuota(/*finished=*/joins.empty()));
    if (joins.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(context.job.call().Wait());
  }
}

}  // namespace

absl::StatusOr<std::vector<FinishedOutput>> JoinParts(const FileJobContext& context,
                                                      const JobSplit& plan) {
  const Job& job = context.job;
  std::vector<FinishedOutput> outputs(job.outputs().size());
  for (const stored::FinishedTask& task : context.journal.finished()) {
    if (task.part() != kUnsplitOutputs) continue;
    for (int i = 0; i < task.results_size(); ++i)
      outputs[plan.unsplit_outputs[i]] = {task.file_name(), task.results(i)};
  }
  std::list<FileTask> joins;
  std::map<int, OutputParts> stills;
  for (int position = 0; position < std::ssize(plan.split_outputs); ++position) {
    const int output = plan.split_outputs[position];
    OutputParts parts = CollectParts(context.journal, plan, position);
    outputs[output].result = parts.sum;
    if (job.plan(output).numbered_stills()) {
      stills[output] = std::move(parts);
      continue;
    }
    joins.emplace_back(context, JoinCommand(context.journal, parts), std::vector{output},
                       schedule::CpuOnlyDemand(job.DemandOf({output})));
    RETURN_IF_ERROR(joins.back().Advance().status());
  }
  // This thread gathers the stills while workers join the rest.
  for (const auto& [output, parts] : stills) {
    ASSIGN_OR_RETURN(outputs[output].entry, JoinStills(context, output, parts));
    SetDuration(outputs[output].result.mutable_duration(), job.plan(output).duration_us() / 1e6);
  }
  RETURN_IF_ERROR(AwaitJoins(context, joins, outputs));
  for (int position = 0; position < std::ssize(plan.split_outputs); ++position) {
    AddScores(CollectParts(context.journal, plan, position).video,
              outputs[plan.split_outputs[position]].result);
  }
  return outputs;
}

}  // namespace transcoded::jobs
