#include "server/daemon/jobs/size_limits.h"

#include <sys/stat.h>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/daemon/jobs/publisher.h"
#include "server/daemon/jobs/results.h"

namespace transcoded::jobs {
namespace {

// As the planner spells it.
constexpr char kTargetMissedCode[] = "TARGET_MISSED";

// The name of the fine quality, as the client spelled it. Empty when there is none.
std::string FineQualityKey(const v1::Rendition& video) {
  for (const auto& [key, value] : video.tune()) {
    const std::string plain = absl::AsciiStrToLower(absl::StripAsciiWhitespace(key));
    if (absl::StrReplaceAll(plain, {{"_", "-"}}) == kFineQualityTuning) return key;
  }
  return "";
}

std::optional<double> QualityAskedOf(const v1::Rendition& video) {
  if (video.has_quality()) return video.quality();
  const std::string key = FineQualityKey(video);
  double quality = 0;
  if (key.empty() || !absl::SimpleAtod(video.tune().at(key), &quality)) return std::nullopt;
  return quality;
}

// The quality at which ordinary video would take so many bytes.
double GuessQuality(const wire::VideoWork& encode, const QualityScale& scale, int64_t bytes) {
  // At the usual quality. The bits that a picture needs grow more slowly than its pixels.
  constexpr double kH264BitsOf1080pFrame = 130'000;
  constexpr double kShareInLaterCodecs = 0.6;
  const double size = 1.0 * encode.width() * encode.height() / (1920 * 1080);
  const double usual_bits = kH264BitsOf1080pFrame * std::pow(size, 0.75) *
                            (encode.codec() == "h264" ? 1 : kShareInLaterCodecs) *
                            static_cast<double>(std::max<int64_t>(encode.frames(), 1));
  return scale.usual + scale.halving * std::log2(usual_bits / (8.0 * bytes));
}

absl::StatusOr<int64_t> SizeOfFinishedFile(const storage::Workspace& workspace,
                                           const std::string& entry, const std::string& name) {
  ASSIGN_OR_RETURN(const UniqueFd folder, OpenFinishedFolder(workspace, entry));
  ASSIGN_OR_RETURN(const UniqueFd file, OpenFinishedFile(folder.get(), name));
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return SystemError(kOutputFailed, "cannot measure " + name);
  return status.st_size;
}

stored::RejectedEncode::File Summarise(int64_t bytes, const v1::OutputFile& made) {
  stored::RejectedEncode::File file;
  file.set_bytes(bytes);
  for (const v1::ChosenQuality& chosen : made.qualities())
    file.set_mean_quality(file.mean_quality() + chosen.quality() / made.qualities_size());
  if (made.qualities_size() > 1) {
    file.set_hardest_quality(
        std::ranges::min_element(made.qualities(), {}, &v1::ChosenQuality::quality)->quality());
  }
  return file;
}

}  // namespace

SizeLimits::SizeLimits(Job& job, Journal& journal) : job_(job), journal_(journal) {
  for (const JobOutput& output : job.outputs()) {
    const v1::TranscodeSpec& spec = output.spec;
    const wire::PlanSummary& plan = job.plan(output.index);
    if (spec.max_size_bytes() == 0 || plan.encodes().empty()) continue;
    const v1::Rendition video = spec.renditions().empty() ? v1::Rendition() : spec.renditions(0);
    limits_.push_back({output.index, spec.max_size_bytes(), QualityScaleOf(plan.encodes(0).codec()),
                       QualityAskedOf(video)});
    Limit& limit = limits_.back();
    if (video.has_target_vmaf()) {
      limit.target_vmaf = video.target_vmaf();
      limit.scale = limit.scale.ForTarget();
    } else if (limit.quality) {
      limit.scale.finest = *limit.quality;
      // From below, so that a fraction is not rounded away.
      limit.search.emplace(limit.bytes, limit.scale, 0);
    } else {
      limit.search.emplace(limit.bytes, limit.scale,
                           GuessQuality(plan.encodes(0), limit.scale, limit.bytes));
      SetQuality(limit);
    }
  }
}

absl::Status SizeLimits::Resume() {
  for (const stored::RejectedEncode& encode : journal_.rejected())
    RETURN_IF_ERROR(Judge(encode).status());
  return absl::OkStatus();
}

absl::StatusOr<bool> SizeLimits::Accept(const JobWorkspaces& workspaces,
                                        std::vector<FinishedOutput>& outputs) {
  stored::RejectedEncode encode;
  for (const Limit& limit : limits_) {
    const FinishedOutput& output = outputs[limit.output];
    if (output.result.files_size() != 1)
      return Error(kInternal, "an output with a maximum size is not one file");
    ASSIGN_OR_RETURN(const int64_t bytes,
                     SizeOfFinishedFile(workspaces[limit.output], output.entry,
                                        job_.plan(limit.output).file_names(0)));
    *encode.add_files() = Summarise(bytes, output.result.files(0));
  }
  ASSIGN_OR_RETURN(const bool accepted, Judge(encode));
  if (!accepted) {
    RETURN_IF_ERROR(journal_.RecordRejection(std::move(encode)));
    return false;
  }
  for (const Limit& limit : limits_) RETURN_IF_ERROR(Explain(limit, outputs[limit.output].result));
  return true;
}

absl::StatusOr<bool> SizeLimits::Judge(const stored::RejectedEncode& encode) {
  if (encode.files_size() != std::ssize(limits_))
    return Error(kInternal, "the job's checkpoint has the sizes of other outputs");
  bool all_accepted = true;
  for (int i = 0; i < encode.files_size(); ++i) {
    ASSIGN_OR_RETURN(const bool accepted, JudgeFile(limits_[i], encode.files(i)));
    if (!accepted) SetQuality(limits_[i]);
    all_accepted = all_accepted && accepted;
  }
  return all_accepted;
}

absl::StatusOr<bool> SizeLimits::JudgeFile(Limit& limit,
                                           const stored::RejectedEncode::File& file) const {
  const int64_t bytes = file.bytes();
  if (!limit.search) {
    if (bytes <= limit.bytes) return true;
    const double quality = file.has_mean_quality() ? file.mean_quality() : limit.scale.usual;
    if (file.has_hardest_quality()) limit.hardest_quality = file.hardest_quality();
    limit.search.emplace(limit.bytes, limit.scale,
                         quality + limit.scale.halving * std::log2(1.0 * bytes / limit.bytes));
    return false;
  }
  const SizeSearch::Verdict verdict = limit.search->Record(bytes);
  if (verdict != SizeSearch::Verdict::kCannotFit) return verdict == SizeSearch::Verdict::kAccept;
  return Error(kInvalidSpec,
               absl::StrFormat("%s cannot fit in %d bytes: at the lowest quality it takes %d. "
                               "Lower its picture size, frame rate, duration or audio bitrate",
                               job_.plan(limit.output).file_names(0), limit.bytes, bytes));
}

void SizeLimits::SetQuality(const Limit& limit) {
  v1::TranscodeSpec& spec = job_.mutable_spec(limit.output);
  v1::Rendition& video =
      spec.renditions().empty() ? *spec.add_renditions() : *spec.mutable_renditions(0);
  video.clear_quality();
  video.clear_target_vmaf();
  video.mutable_tune()->erase(FineQualityKey(video));
  (*video.mutable_tune())[kFineQualityTuning] = absl::StrCat(limit.search.value().quality());
  if (limit.target_vmaf) spec.set_score(true);
}

absl::Status SizeLimits::Explain(const Limit& limit, v1::TranscodeResult& result) const {
  if (!limit.search || limit.search->quality() == limit.quality) return absl::OkStatus();
  const double quality = limit.search->quality();
  const int encodes = journal_.rejected().size() + 1;
  AddNote(absl::StrFormat("a quality of %g was chosen to fit %d bytes, in %d encode(s)", quality,
                          limit.bytes, encodes),
          result);
  if (!limit.target_vmaf) return absl::OkStatus();
  v1::OutputFile& file = *result.mutable_files(0);
  v1::ChosenQuality& chosen = *file.add_qualities();
  SetDuration(chosen.mutable_range()->mutable_start(), 0);
  *chosen.mutable_range()->mutable_end() = result.duration();
  chosen.set_quality(quality);
  chosen.set_vmaf(file.vmaf());
  chosen.set_trials(encodes);
  // Easy shots can keep the mean up while the hard ones fall short.
  if (file.vmaf() >= *limit.target_vmaf - kVmafTolerance &&
      quality <= limit.hardest_quality.value_or(quality)) {
    return absl::OkStatus();
  }
  const std::string miss =
      absl::StrFormat("%s has a mean VMAF of %.1f: %g for each shot does not fit in its size",
                      file.file_name(), file.vmaf(), *limit.target_vmaf);
  if (job_.start().spec().strict()) {
    return Error(kContentLost, absl::StrFormat("a strict job may lose nothing: %s (%s)",
                                               kTargetMissedCode, miss));
  }
  AddNote(miss, result);
  result.add_warnings(kTargetMissedCode);
  return absl::OkStatus();
}

}  // namespace transcoded::jobs
