#include "server/daemon/jobs/split_run.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/nvidia/feature_name.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/results.h"

namespace transcoded::jobs {

wire::RunTask NewSplitTask(const Journal& journal) {
  wire::RunTask run;
  if (journal.analysis() != nullptr) *run.mutable_analysis() = journal.analysis()->found();
  return run;
}

SplitRun::SplitRun(const FileJobContext& context, const JobSplit& plan, ProgressReporter& progress)
    : context_(context),
      plan_(plan),
      video_(context.job.DemandOf(plan.split_outputs)),
      progress_(progress) {}

absl::Status SplitRun::Run() {
  const auto is_due = [this](int part, int output = 0) {
    return std::ranges::none_of(context_.journal.finished(), [&](const stored::FinishedTask& task) {
      return task.part() == part && task.output() == output;
    });
  };
  for (int part = 0; part < plan_.split.parts; ++part) {
    if (is_due(part)) parts_to_begin_.insert(part);
  }
  for (const int output : plan_.split_outputs) {
    if (context_.job.plan(output).needs_audio_part() && is_due(kAudioPart, output))
      Begin(kAudioPart, output);
  }
  if (!plan_.unsplit_outputs.empty() && is_due(kUnsplitOutputs)) Begin(kUnsplitOutputs);
  while (true) {
    RETURN_IF_ERROR(AdvanceTasks());
    RETURN_IF_ERROR(DropSuspectParts());
    const bool finished = running_.empty() && parts_to_begin_.empty();
    RETURN_IF_ERROR(context_.workspaces.ChargeQuota(finished));
    ReportProgress();
    if (finished) return context_.job.call().Interruption();
    RETURN_IF_ERROR(context_.job.call().Wait());
  }
}

void SplitRun::Begin(int part, int output) {
  stored::FinishedTask record;
  record.set_part(part);
  record.set_output(output);
  std::vector<int> outputs = OutputsOfTask(record, plan_);
  schedule::Demand demand = context_.job.DemandOf(outputs);
  wire::RunTask run = NewSplitTask(context_.journal);
  const schedule::PartLayout& split = plan_.split;
  if (part >= 0) {
    const auto cut = [&](int index) {
      return index == split.parts ? 0 : plan_.duration_us / split.parts * index;
    };
    run.mutable_video_part()->set_begin_us(cut(part));
    run.mutable_video_part()->set_end_us(cut(part + 1));
    demand = schedule::VideoPartDemand(std::move(demand), split);
  } else if (part == kAudioPart || demand.work.decode.codec.empty()) {
    if (part == kAudioPart) run.mutable_audio_part();
    demand = schedule::NoDecodeDemand(demand, split);
    const auto encodes_audio = [](const wire::PlanSummary& plan) {
      return plan.audio_encodes() > 0;
    };
    const auto sharing = std::ranges::count_if(context_.job.plans(), encodes_audio);
    demand.threads = std::max(1, demand.threads / std::max(1, static_cast<int>(sharing)));
  }
  running_.emplace_back(std::move(record), context_, std::move(run), std::move(outputs),
                        std::move(demand));
}

void SplitRun::StartMoreParts() {
  for (; !parts_to_begin_.empty() && parts_running_ < plan_.split.max_in_flight; ++parts_running_) {
    Begin(parts_to_begin_.extract(parts_to_begin_.begin()).value());
  }
}

absl::Status SplitRun::AdvanceTasks() {
  StartMoreParts();
  for (auto next = running_.begin(); next != running_.end();) {
    ASSIGN_OR_RETURN(const bool done, next->task.Advance());
    if (done) {
      RETURN_IF_ERROR(Record(*next));
      StartMoreParts();
    }
    next = done ? running_.erase(next) : std::next(next);
  }
  return absl::OkStatus();
}

absl::Status SplitRun::Record(Running& finished) {
  const FileTask& task = finished.task;
  stored::FinishedTask& record = finished.record;
  for (const int output : task.outputs())
    RETURN_IF_ERROR(context_.workspaces[output].Sync(task.entry()));
  record.set_file_name(task.entry());
  for (v1::TranscodeResult& result : task.ResultsWithPlacement())
    *record.add_results() = std::move(result);
  begun_[record.part()] = task.begun();
  if (record.part() >= 0) --parts_running_;
  return context_.journal.RecordTask(std::move(record));
}

bool SplitRun::IsSuspect(const stored::FinishedTask& part,
                         const fleet::CardFailure& failure) const {
  const v1::TranscodeResult& result = part.results(0);
  const auto begun = begun_.find(part.part());
  if ((begun != begun_.end() && failure.found_at < begun->second) ||
      std::ranges::count(result.devices(), failure.device) == 0) {
    return false;
  }
  const auto is = [&](nvidia::Feature feature, const schedule::VideoStage& stage) {
    return failure.feature == nvidia::FeatureName(feature, stage.codec) ||
           failure.feature == nvidia::FeatureName(feature, stage.codec, stage.bit_depth);
  };
  const schedule::Work& work = video_.work;
  // A part does not say which of these it used. Low latency is only for live streams.
  for (size_t i = 0; part.part() >= 0 && i < work.encodes.size(); ++i) {
    const schedule::EncoderKind kind = plan_.split.encoders[i];
    if (kind == schedule::EncoderKind::kCuda && is(nvidia::Feature::kCudaEncoding, work.encodes[i]))
      return true;
    for (const nvidia::Feature feature :
         {nvidia::Feature::kEncoding, nvidia::Feature::kBFrames, nvidia::Feature::kLookahead,
          nvidia::Feature::kSessionReuse}) {
      if (kind == schedule::EncoderKind::kNvenc && is(feature, work.encodes[i])) return true;
    }
  }
  const auto used_nvdec = [](const v1::TranscodeResult& one) {
    return absl::StrContains(one.decoder(), "nvdec");
  };
  // The only pictures that are made beside the parts are posters.
  if (part.part() < 0 && is(nvidia::Feature::kCudaEncoding, {.codec = "mjpeg"}) &&
      std::ranges::count(part.results(), "cuda", &v1::TranscodeResult::encoder) > 0) {
    return true;
  }
  return failure.feature == fleet::CardFailure::kWholeCard ||
         (is(nvidia::Feature::kDecoding, work.decode) &&
          std::ranges::any_of(part.results(), used_nvdec));
}

// A running part starts again by itself when its card is found to be at fault.
absl::Status SplitRun::DropSuspectParts() {
  for (const fleet::CardFailure& failure : context_.job.services().fleet.Failures()) {
    std::map<int, std::string> suspects;
    for (const stored::FinishedTask& task : context_.journal.finished()) {
      if (task.part() == kAudioPart || !IsSuspect(task, failure)) continue;
      if (task.part() < 0) return Error(kCannotSplit, "a still's card failed a test");
      suspects[task.part()] = task.file_name();
    }
    for (const auto& [part, entry] : suspects) {
      RETURN_IF_ERROR(context_.journal.ForgetPart(part));
      for (const int output : plan_.split_outputs)
        RETURN_IF_ERROR(context_.workspaces[output].Remove(entry));
      const std::string why =
          absl::StrCat("since ", failure.device, " failed a test (", failure.feature, ")");
      Log(LogLevel::kInfo, "part ", part, " is made again, ", why);
      AddNote("some parts were made again, " + why, notes_);
      parts_to_begin_.insert(part);
    }
  }
  return absl::OkStatus();
}

absl::Status SplitRun::CheckNoPartIsSuspect() {
  RETURN_IF_ERROR(DropSuspectParts());
  if (parts_to_begin_.empty()) return absl::OkStatus();
  return Error(kCannotSplit, "a part's card failed a test");
}

// The parts advance side by side, so the position is only the fraction of the frames that is done.
void SplitRun::ReportProgress() const {
  bool running = false;
  int64_t frames = 0;
  for (const stored::FinishedTask& task : context_.journal.finished()) {
    if (task.part() < 0) continue;
    running = true;
    frames += task.results(0).frames();
  }
  for (const auto& [record, task] : running_) {
    if (record.part() < 0) continue;
    running |= task.state().placed.has_value();
    frames += task.state().frames;
  }
  const double expected = std::max(video_.work.encodes.front().frames, 1.0);
  progress_.Report(running, frames, video_.work.duration * std::min(frames / expected, 1.0));
}

}  // namespace transcoded::jobs
