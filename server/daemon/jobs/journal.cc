#include "server/daemon/jobs/journal.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "server/common/system/log.h"
#include "server/daemon/storage/files.h"

namespace transcoded::jobs {
namespace {

// Even on a full machine a durable job is cut this finely, which bounds what a crash costs.
constexpr Seconds kLongestDurablePart = 120;

// Raise it when parts are cut or stored differently, so that old ones are not joined with new.
constexpr int kPartFormat = 1;

// Ends the fingerprint of parts from the CUDA encoder, which an older node would take for x264's.
constexpr char kCudaMark[] = " cuda";

bool HasEncoders(const Job& job, const JobSplit& plan, const schedule::Encoders& encoders) {
  schedule::Demand video = job.DemandOf(plan.split_outputs);
  video.encoders = encoders;
  return job.services().fleet.Preview(video).ok();
}

std::string FingerprintOfOutput(const wire::PlanSummary& plan, const v1::TranscodeSpec& spec) {
  std::string text = absl::StrCat(plan.duration_us());
  for (const wire::VideoWork& encode : plan.encodes()) {
    absl::StrAppend(&text, " ", encode.software_name(), ":", encode.width(), "x", encode.height());
  }
  // Parts stored without this mark may lack pictures, or have wrong ones, in these codecs.
  const std::set<std::string> once_wrong{"vp8", "vp9", "av1", "mpeg4", "mjpeg", "vc1"};
  if (once_wrong.contains(plan.decode().codec())) text += " accounted";
  if (plan.misread_by_first_release()) text += " reread";
  // Without this one they had no cap, and so were cut at the source's keyframes.
  const auto has_level = [](const v1::Rendition& rendition) { return !rendition.level().empty(); };
  if (std::ranges::any_of(spec.renditions(), has_level)) text += " capped";
  if (plan.needs_analysis()) text += " analysed";
  return text;
}

std::string Fingerprint(const Job& job, const std::string& input_version) {
  std::string text = absl::StrCat(kPartFormat, " ", input_version);
  for (const JobOutput& output : job.outputs()) {
    const wire::PlanSummary& plan = job.plan(output.index);
    absl::StrAppend(&text, " ", FingerprintOfOutput(plan, output.spec));
    // Where the parts are cut depends on which outputs they make.
    if (job.outputs().size() > 1) text += plan.max_parts() > 0 ? " split;" : " whole;";
  }
  return absl::CHexEscape(text);
}

bool IsIntact(const stored::FinishedTask& task, const Job& job, const JobSplit& plan,
              const JobWorkspaces& workspaces) {
  const std::vector<int> outputs = OutputsOfTask(task, plan);
  if (outputs.empty() || task.results_size() != std::ssize(outputs)) return false;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const storage::Workspace& workspace = workspaces[outputs[i]];
    if (!workspace.Has(task.file_name())) return false;
    if (!job.plan(outputs[i]).numbered_stills()) continue;
    // An attempt may have ended while it was gathering them.
    const auto names =
        storage::ListFolder(storage::OpenFolder(workspace.fd(), task.file_name()).get());
    if (!names.ok() || std::ssize(*names) != task.results(i).frames()) return false;
  }
  return true;
}

}  // namespace

std::vector<int> OutputsOfTask(const stored::FinishedTask& task, const JobSplit& plan) {
  if (task.part() == kAudioPart) return {task.output()};
  return task.part() == kUnsplitOutputs ? plan.unsplit_outputs : plan.split_outputs;
}

std::vector<stored::StagedOutput> StagedOutputsOf(const stored::Publication& publication) {
  if (!publication.outputs().empty())
    return {publication.outputs().begin(), publication.outputs().end()};
  stored::StagedOutput only;
  only.set_folder(publication.folder());
  *only.mutable_file_names() = publication.file_names();
  only.set_uploads(publication.uploads());
  return {only};
}

void Journal::Begin(const Job& job, const std::string& input_version) {
  checkpoint_.set_fingerprint(Fingerprint(job, input_version));
  if (input_version.empty() ||
      absl::StripSuffix(earlier_.fingerprint(), kCudaMark) != checkpoint_.fingerprint())
    earlier_.Clear();
  if (earlier_.has_analysis()) *checkpoint_.mutable_analysis() = earlier_.analysis();
  *checkpoint_.mutable_rejected() = earlier_.rejected();
}

absl::Status Journal::RecordAnalysis(const wire::Inspection& analysed) {
  stored::RecordedAnalysis& recorded = *checkpoint_.mutable_analysis();
  // The black bars are found by an analysis of their own, before the index.
  recorded.mutable_found()->MergeFrom(analysed.analysis());
  for (const wire::PlanSummary& summary : analysed.plans()) {
    stored::RecordedAnalysis::Plan& plan = *recorded.add_plans();
    plan.set_duration_us(summary.duration_us());
    plan.set_max_parts(summary.max_parts());
  }
  return TrySave();
}

int Journal::MinParts(const Job& job) const {
  if (!earlier_.finished().empty()) return earlier_.parts();
  return durable() ? static_cast<int>(std::ceil(job.demand().work.duration / kLongestDurablePart))
                   : 1;
}

absl::Status Journal::Resume(const Job& job, const JobWorkspaces& workspaces,
                             std::optional<JobSplit>& plan) {
  if (!durable()) return absl::OkStatus();
  std::set<std::string> kept;
  const schedule::Encoders earlier_encoders{.nvenc = earlier_.nvenc(), .cuda = earlier_.cuda()};
  // All parts need the same encoders, and this node may lack the earlier ones.
  if (plan && !earlier_.finished().empty() && HasEncoders(job, *plan, earlier_encoders)) {
    plan->split.parts = earlier_.parts();
    plan->split.encoders = earlier_encoders;
    for (const stored::FinishedTask& task : earlier_.finished()) {
      if (!IsIntact(task, job, *plan, workspaces)) continue;
      *checkpoint_.add_finished() = task;
      kept.insert(task.file_name());
    }
    Log(LogLevel::kInfo, "resuming with ", checkpoint_.finished_size(), " tasks done");
  }
  if (plan) {
    checkpoint_.set_parts(plan->split.parts);
    checkpoint_.set_nvenc(plan->split.encoders.nvenc.to_ullong());
    checkpoint_.set_cuda(plan->split.encoders.cuda.to_ullong());
    if (checkpoint_.cuda() != 0) checkpoint_.mutable_fingerprint()->append(kCudaMark);
  }
  return workspaces.RemoveEarlier(kept);
}

absl::Status Journal::RecordTask(stored::FinishedTask task) {
  *checkpoint_.add_finished() = std::move(task);
  return TrySave();
}

absl::Status Journal::ForgetPart(int part) {
  auto& tasks = *checkpoint_.mutable_finished();
  tasks.erase(std::remove_if(tasks.begin(), tasks.end(),
                             [&](const auto& task) { return task.part() == part; }),
              tasks.end());
  return TrySave();
}

absl::Status Journal::RecordRejection(stored::RejectedEncode encode) {
  *checkpoint_.add_rejected() = std::move(encode);
  earlier_.Clear();
  checkpoint_.clear_finished();
  // The next encode may have other encoders.
  checkpoint_.set_fingerprint(std::string(absl::StripSuffix(checkpoint_.fingerprint(), kCudaMark)));
  return ConfirmLease();
}

absl::Status Journal::RecordPublication(const v1::TranscodeResult& result,
                                        const std::vector<stored::StagedOutput>& staged) {
  if (!durable()) return absl::OkStatus();
  stored::Publication& publication = *checkpoint_.mutable_publication();
  *publication.mutable_result() = result;
  if (staged.size() > 1) {
    publication.mutable_outputs()->Assign(staged.begin(), staged.end());
  } else {
    publication.set_folder(staged.front().folder());
    *publication.mutable_file_names() = staged.front().file_names();
    publication.set_uploads(staged.front().uploads());
  }
  return store_->Save(checkpoint_);
}

}  // namespace transcoded::jobs
