#include "codec/pipeline/transcode.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/pipeline/input_cache.h"
#include "codec/pipeline/join.h"
#include "codec/pipeline/length_check.h"
#include "codec/pipeline/levelling.h"
#include "codec/pipeline/lost_metadata.h"
#include "codec/pipeline/part_file.h"
#include "codec/pipeline/part_range.h"
#include "codec/pipeline/pass.h"
#include "codec/pipeline/poster.h"
#include "codec/pipeline/target_quality.h"
#include "codec/pipeline/track.h"
#include "codec/plan/part_plan.h"
#include "codec/plan/target_plan.h"

namespace transcoded::pipeline {
namespace {

// Runs one TaskScope, once.
class TaskExecutor {
 public:
  TaskExecutor(const ProbedInput& input, std::vector<plan::Plan> plans,
               std::span<media::Destination* const> destinations, const JobDescription& job,
               const chain::StagePlacement& placement, media::ProgressTracker& tracker)
      : input_(input),
        source_(input.source),
        demuxer_(*input.demuxer),
        plans_(std::move(plans)),
        destinations_(destinations),
        requests_(job.requests),
        limits_(job.limits),
        placement_(placement),
        tracker_(tracker),
        timeline_(TimelineOf(source_, plans_.front())) {}

  absl::Status operator()(const WholeJob& /*whole*/) { return MakeWhole(plans_); }

  absl::Status operator()(const VideoPart& part) {
    const std::span<plan::Plan> plans = std::span(plans_).first(destinations_.size());
    RETURN_IF_ERROR(CheckSplittable(plans));
    ASSIGN_OR_RETURN(const PartRange range, SeekToPart(demuxer_, plans, part.begin, part.end));
    if (!range.begin) RETURN_IF_ERROR(SeekToStart(demuxer_, plans.front()));
    Contexts outputs;
    std::vector<plan::Plan*> together;
    for (plan::Plan& plan : plans) {
      // A lone part has no seam.
      if (range.begin || range.end) plan::FitRatesToParts(plan);
      if (plan::HasTarget(plan)) {
        RETURN_IF_ERROR(MakeToTarget(plan, range, part.file_name));
        continue;
      }
      together.push_back(&plan);
      outputs.push_back(AddOutput(plan, plan.numbered_stills ? "" : part.file_name));
    }
    if (outputs.empty()) return absl::OkStatus();
    if (together.front() == &plans.front())
      outputs.front().output.ReportProgressTo(tracker_, range.BeginTime());
    RETURN_IF_ERROR(RunOutputs(outputs, demuxer_, PlacementOf(together),
                               {.other_tracks = false, .range = &range}));
    for (const OutputContext& context : outputs) {
      // Stills have no join that would do it.
      if (context.plan.numbered_stills && !range.end) {
        RETURN_IF_ERROR(CheckLengthsOfSplitJob(context, range.BeginTime()));
      }
    }
    return Finish(outputs);
  }

  absl::Status operator()(const AudioPart& part) {
    const std::span<const plan::Plan> plan = std::span(plans_).first(1);
    RETURN_IF_ERROR(CheckSplittable(plan));
    if (plan[0].tracks.empty()) return Unsplittable();
    RETURN_IF_ERROR(SeekToStart(demuxer_, plan[0]));
    Contexts outputs{AddOutput(plan[0], part.file_name)};
    outputs[0].audio_threads =
        std::max<int>(1, placement_.cpu_threads / std::ssize(plan[0].tracks));
    RETURN_IF_ERROR(Level(plans_.front(), outputs[0], plan[0]));
    RETURN_IF_ERROR(RunOutputs(outputs, demuxer_, placement_, {.video = false}));
    if (timeline_.leaps > 0) return Error(kCannotSplit, "the audio's timestamps need repair");
    return Finish(outputs);
  }

  absl::Status operator()(const JoinOfParts& parts) {
    RETURN_IF_ERROR(CheckSplittable(std::span(plans_).first(1)));
    if (plans_.front().numbered_stills) return Unsplittable();
    ASSIGN_OR_RETURN(const JoinLayout layout, LayOutJoin(parts, plans_.front()));
    const Contexts outputs{AddOutput(plans_.front())};
    outputs[0].output.ReportProgressTo(tracker_, std::nullopt);
    RETURN_IF_ERROR(JoinParts(outputs[0], parts, layout));
    RETURN_IF_ERROR(CheckLengthsOfSplitJob(outputs[0], Micros(0)));
    RETURN_IF_ERROR(Finish(outputs));
    // No part has made the package's poster.
    return plans_.size() > 1 ? MakeWhole(std::span(plans_).subspan(1)) : absl::OkStatus();
  }

  // One for each destination. A package's poster adds only its file and its notes.
  std::vector<Report> Reports() const {
    std::vector<Report> reports;
    for (const auto& [plan, report] : reports_) {
      if (plan->output == reports.size()) {
        reports.push_back(report);
        continue;
      }
      reports[plan->output].files.push_back(report.files.front());
      if (plan->chosen_still) reports[plan->output].notes.AddAll(report.notes);
    }
    return reports;
  }

 private:
  using Contexts = std::vector<OutputContext>;

  static absl::Status Unsplittable() { return Error(kCannotSplit, "the plan has no such part"); }

  absl::Status CheckSplittable(std::span<const plan::Plan> plans) const {
    const bool can_seek = !plans.front().pieces.empty() || !plan::NeedsIndexToSplit(source_) ||
                          demuxer_.index() != nullptr;
    return can_seek && std::ranges::all_of(plans, &plan::Plan::splittable) ? absl::OkStatus()
                                                                           : Unsplittable();
  }

  // With `part_name`, its packets go to a part of that name.
  OutputContext AddOutput(const plan::Plan& plan, const std::string& part_name = "") {
    media::Destination& destination = *destinations_[plan.output];
    TaskOutput& output = outputs_.emplace_back(
        plan, part_name.empty() ? MakeFileWriter(plan, destination, demuxer_.format())
                                : MakePartWriter(destination, part_name));
    output.report().notes = plan.notes;
    return {plan, limits_, demuxer_, timeline_, output, tracker_, output.report().notes,
            0,    &input_};
  }

  // `lead` is the plan by which the task seeks.
  absl::Status Level(plan::Plan& plan, const OutputContext& context, const plan::Plan& lead) const {
    return FindGains({input_, limits_, tracker_, placement_, context.audio_threads, &lead}, plan,
                     context.output.report());
  }

  absl::Status MakeToTarget(plan::Plan& plan, const PartRange& range,
                            const std::string& file_name) {
    // A task's results travel in one packet.
    constexpr size_t kMostListedStretches = 2400;
    const size_t most_listed = kMostListedStretches / destinations_.size() / plan.variants.size();
    ASSIGN_OR_RETURN(
        reports_[&plan],
        MakeTargetPart({input_, limits_, tracker_, PlacementOf({&plan})},
                       {requests_[plan.output], plan, range, *destinations_[plan.output], file_name,
                        /*reports_progress=*/plan.output == 0, most_listed}));
    return absl::OkStatus();
  }

  absl::Status MakeWhole(std::span<plan::Plan> plans) {
    std::vector<plan::Plan*> together;
    for (plan::Plan& plan : plans) {
      if (!plan.chosen_still) {
        together.push_back(&plan);
        continue;
      }
      const ExtraPass pass{input_, limits_, tracker_, PlacementOf({&plan})};
      ASSIGN_OR_RETURN(reports_[&plan],
                       MakeChosenStill(pass, *plan.chosen_still, *destinations_[plan.output]));
    }
    if (together.empty()) return absl::OkStatus();
    ExtraPass trials{input_, limits_, tracker_, PlacementOf(together)};
    RETURN_IF_ERROR(ChooseWholeQualities(trials, together));
    RETURN_IF_ERROR(MakeInOnePass(together, trials.placement));
    for (const plan::Plan* plan : together) ListWholeQualities(*plan, reports_[plan]);
    return absl::OkStatus();
  }

  // The task's `encoders` are those of all its plans in turn, but for a package's poster.
  chain::StagePlacement PlacementOf(const std::vector<plan::Plan*>& wanted) const {
    chain::StagePlacement placement = placement_;
    placement.encoders.clear();
    size_t next = 0;
    for (const plan::Plan& plan : std::span(plans_).first(destinations_.size())) {
      for (const plan::VariantPlan& variant : plan.variants) {
        if (!variant.rendition || next == placement_.encoders.size()) continue;
        const chain::EncoderKind encoder = placement_.encoders[next++];
        if (std::ranges::count(wanted, &plan) > 0) placement.encoders.push_back(encoder);
      }
    }
    return placement;
  }

  absl::Status MakeInOnePass(const std::vector<plan::Plan*>& plans,
                             const chain::StagePlacement& placement) {
    const auto with_video =
        std::ranges::find_if(plans, [](const plan::Plan* one) { return !!one->video; });
    const plan::Plan& lead = with_video != plans.end() ? **with_video : *plans.front();
    RETURN_IF_ERROR(SeekToStart(demuxer_, lead));
    Contexts outputs;
    for (plan::Plan* plan : plans) {
      OutputContext& context = outputs.emplace_back(AddOutput(*plan));
      // Audio from other threads comes late, which only a track by itself can afford.
      if (!plan->video && plan->tracks.size() == 1 && placement_.cpu_threads > 1) {
        context.audio_threads = placement_.cpu_threads;
      }
      RETURN_IF_ERROR(Level(*plan, context, lead));
    }
    const auto longest = std::ranges::find_if_not(plans, &plan::Plan::IsSingleStill);
    outputs[longest != plans.end() ? longest - plans.begin() : 0].output.ReportProgressTo(
        tracker_, Micros(0));
    RETURN_IF_ERROR(RunOutputs(outputs, demuxer_, placement));
    for (const OutputContext& context : outputs) {
      if (context.output.reached() <= Micros(0)) {
        return Error(kBadInput,
                     plan::IsSubtitleFile(context.plan.container) && !context.plan.sprites
                         ? "the subtitle track has no cue for this output; another can be chosen "
                           "by its language"
                         : "nothing in the input can be played");
      }
      RETURN_IF_ERROR(CheckLengths(context, source_));
    }
    return Finish(outputs);
  }

  // A part of a job does not know what the others found. A whole task will.
  absl::Status CheckLengthsOfSplitJob(const OutputContext& context, Micros from) const {
    const absl::Status status = CheckLengths(context, source_, from);
    if (status.ok() && WereEndsMisjudged(context))
      return Error(kCannotSplit, "a track does not end where the input says");
    return Is(status, kOutputMismatch) ? Error(kCannotSplit, status.message()) : status;
  }

  absl::Status Finish(const Contexts& outputs) {
    for (const OutputContext& context : outputs) {
      if (context.plan.strict) RETURN_IF_ERROR(context.notes.CheckNothingIsLost());
      RETURN_IF_ERROR(context.output.Finish());
      reports_[&context.plan] = context.output.report();
    }
    return absl::OkStatus();
  }

  const ProbedInput& input_;
  const plan::SourceInfo& source_;
  media::Demuxer& demuxer_;
  std::vector<plan::Plan> plans_;
  std::span<media::Destination* const> destinations_;
  const std::vector<plan::Request>& requests_;
  const plan::Limits& limits_;
  const chain::StagePlacement& placement_;
  media::ProgressTracker& tracker_;
  media::Timeline timeline_;
  std::deque<TaskOutput> outputs_;
  // Of the finished outputs, in the order of `plans_`.
  std::map<const plan::Plan*, Report> reports_;
};

// Empty when the input is not worth keeping open between tasks. The first part does not seek, and
// an analysis would not outlive its task.
std::string CacheKey(const media::ByteSource& source, const JobDescription& job,
                     const TaskScope& scope) {
  const auto* part = std::get_if<VideoPart>(&scope);
  if (part == nullptr || part->begin == Micros(0) || job.analysis.index ||
      !job.requests.front().pieces.empty())
    return "";
  return InputCache::KeyOf(source, job);
}

}  // namespace

void SetUpCodecLibraries() {
  av_log_set_level(AV_LOG_QUIET);
  // SVT-AV1 has its own log, and no other switch for it.
  setenv("SVT_LOG", "0", 1);
}

absl::StatusOr<std::vector<Report>> ExecuteTask(media::ByteSource& source,
                                                std::span<media::Destination* const> destinations,
                                                const JobDescription& job,
                                                const chain::StagePlacement& placement,
                                                media::ProgressTracker& tracker,
                                                const TaskScope& scope) {
  if (std::ranges::any_of(job.requests, &plan::Request::AwaitsPicture))
    return Error(kInternal, "a task was not told where the black bars are");
  const std::string key = CacheKey(source, job, scope);
  ProbedInput input = InputCache::Get().Take(key, source).value_or(ProbedInput{});
  if (!input.demuxer) {
    ASSIGN_OR_RETURN(input, OpenInput(source, job));
  }
  const Measuring measuring =
      std::holds_alternative<WholeJob>(scope) ? Measuring::kThorough : Measuring::kQuick;
  RETURN_IF_ERROR(OpenFurtherInputs(job, measuring, tracker, input));
  ASSIGN_OR_RETURN(std::vector<plan::Plan> plans,
                   plan::PlanJob(input.source, job.requests, job.limits));
  if (std::holds_alternative<WholeJob>(scope) || std::holds_alternative<JoinOfParts>(scope))
    RETURN_IF_ERROR(WarnOfLostMetadata(source, *input.demuxer, plans));
  TaskExecutor run(input, std::move(plans), destinations, job, placement, tracker);
  RETURN_IF_ERROR(std::visit(run, scope));
  std::vector<Report> reports = run.Reports();
  if (const std::optional<plan::VideoInfo>& video = input.source.video;
      !key.empty() && video && input.demuxer->SeeksRepeatably(video->track)) {
    input.further = {};
    InputCache::Get().Put(key, std::move(input));
  }
  return reports;
}

}  // namespace transcoded::pipeline
