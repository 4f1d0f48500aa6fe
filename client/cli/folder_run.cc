#include "client/cli/folder_run.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "client/cli/folder_copier.h"
#include "client/cli/reused_names.h"
#include "client/cli/submit_folder.h"
#include "client/failures.h"

namespace transcoded::cli {
namespace {

namespace fs = std::filesystem;
namespace v1 = transcode::v1;
using Outcome = FileOutcome::State;
using RecordKind = FolderRecord::Kind;

// Unlike a version, it tells a file from its replacement when that is given the same dates.
std::string IdentityOf(const fs::path& file) {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 ? absl::StrCat(status.st_ino, " ", VersionOf(file)) : "";
}

bool IsLibraryRun(const Command& command) {
  const v1::TranscodeSpec& spec = command.start.spec();
  return command.job.wait || command.job.watch || command.job.force || spec.keep_metadata() ||
         spec.only_if_smaller() || !spec.skip_codecs().empty();
}

// A version begins with the size.
bool HaveSameSize(const std::string& version, const std::string& other) {
  return version.substr(0, version.find(' ')) == other.substr(0, other.find(' '));
}

}  // namespace

bool IsFileFailure(const absl::Status& status) {
  return std::ranges::any_of(
      std::initializer_list<Reason>{kInputNotFound, kInvalidSpec, kOutputFailed, kPathNotAllowed,
                                    kContentLost, kBadInput, kInputChanged, kDiskFull,
                                    kJobNotFound},
      [&](Reason reason) { return Is(status, reason); });
}

FolderRun::FolderRun(const Command& command, FolderJobs& jobs, FolderRecord& record,
                     FolderReport& report, const Waiter& waiter)
    : command_(command),
      jobs_(jobs),
      record_(record),
      report_(report),
      waiter_(waiter),
      to_url_(!SchemeOf(command.output).empty()),
      is_library_run_(IsLibraryRun(command)),
      is_guarded_(is_library_run_ || record.was_there()) {
  if (is_guarded_ && !command.start.validate_only()) record.StartWriting();
  const std::string ending = OutputEnding(command.start.spec());
  makes_video_files_ = !to_url_ && ending.starts_with('.') && IsMediaName("a" + ending);
}

absl::Status FolderRun::TakeVideo(const FolderTree::Video& video, bool force) {
  ASSIGN_OR_RETURN(const Source source, SourceAt(video.input, force));
  pending_.erase(source.name);
  ASSIGN_OR_RETURN(const std::string target, ChooseTarget(video, source));
  Entry entry{.target = target, .witness = WitnessOf(target)};
  if (to_url_) return Submit(source, entry);

  RETURN_IF_ERROR(guard_.value().CheckTarget(PathOf(entry.witness)));
  if (record_.FindAllAt(target).empty()) RETURN_IF_ERROR(AdoptEarlierJob(source, entry));
  const Entry* known = record_.Find(RecordKind::kOutput, target);
  const bool is_recorded = known != nullptr && known->IsOf(source.path, source.version);
  if (is_recorded) {
    entry = *known;
    ASSIGN_OR_RETURN(const bool is_settled, TakeRecorded(source, entry));
    if (is_settled) return absl::OkStatus();
  }
  if (!force && (!is_guarded_ || record_.FindAllAt(target).empty()) &&
      LooksMadeFrom(entry.witness, source, command_.start.spec().keep_metadata())) {
    report_.AddNote(
        "some outputs count as done only because they are newer than their inputs: there is no "
        "record of their settings; --force redoes them");
    report_.Set(source.name, {Outcome::kDone, target, "there is no record of how it was made"});
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(CheckReplaceable(target, entry.witness, source));
  if (is_recorded) RETURN_IF_ERROR(SpareIfOfAnother(known, source));
  return Submit(source, entry);
}

absl::Status FolderRun::TakeSidecar(const fs::path& input, bool force) {
  ASSIGN_OR_RETURN(const Source source, SourceAt(input, force));
  RETURN_IF_ERROR(Copy(source));
  report_.Set(input,
              {command_.start.validate_only() ? Outcome::kPending : Outcome::kCopied, input});
  return absl::OkStatus();
}

absl::Status FolderRun::CollectEnded(int most_unfinished) {
  for (auto next = pending_.begin(); next != pending_.end() && most_unfinished > 0;) {
    const auto one = next++;
    const absl::StatusOr<v1::Job> job = jobs_.Get(one->second.entry.job);
    if (job.ok() && !job->has_end_time()) {
      --most_unfinished;
    } else {
      RETURN_IF_ERROR(Conclude(one->second, job));
    }
  }
  return absl::OkStatus();
}

absl::Status FolderRun::AwaitAll() {
  while (!pending_.empty()) {
    const Pending& first = pending_.begin()->second;
    RETURN_IF_ERROR(Conclude(first, jobs_.AwaitEnd(first.entry.job)));
  }
  return absl::OkStatus();
}

absl::StatusOr<FolderRun::Source> FolderRun::SourceAt(const fs::path& name, bool force) const {
  std::error_code error;
  // By the folder's real path, so that it is the same however that is typed.
  const fs::path path = fs::canonical(command_.input, error) / name;
  const uintmax_t bytes = error ? 0 : fs::file_size(path, error);
  if (error) return Error(kInputNotFound, "cannot read it: " + error.message());
  return Source{name, path, VersionOf(path), static_cast<int64_t>(bytes), force};
}

std::string FolderRun::PathOf(const std::string& target) const {
  return absl::StrCat(absl::StripSuffix(command_.output, "/"), "/", target);
}

// What came from another file may by now be all that is left of it.
bool FolderRun::IsTaken(const std::string& target, const Source& source) const {
  return std::ranges::any_of(record_.FindAllAt(target), [&](const Entry* entry) {
    const std::string& file = entry->kind == RecordKind::kCopy ? target : entry->witness;
    return !entry->IsOf(source.path, source.version) &&
           (!entry->job.empty() || !VersionOf(PathOf(file)).empty());
  });
}

absl::StatusOr<std::string> FolderRun::ChooseTarget(const FolderTree::Video& video,
                                                    const Source& source) const {
  // An output keeps its name when a namesake of its input comes or goes.
  for (const fs::path& target : {video.short_output, video.long_output}) {
    const Entry* known = record_.Find(RecordKind::kOutput, target);
    if (known != nullptr && known->IsOf(source.path, source.version) && !IsTaken(target, source))
      return target.string();
  }
  if (!video.collides && !IsTaken(video.short_output, source)) return video.short_output.string();
  if (!IsTaken(video.long_output, source)) return video.long_output.string();
  return Error(kOutputFailed, PathOf(video.long_output) +
                                  " was made from another file, so it is kept; rename this one");
}

// `file` is the target itself, or its witness.
absl::Status FolderRun::CheckReplaceable(const std::string& target, const std::string& file,
                                         const Source& source) const {
  const std::string path = PathOf(file);
  const std::string version = VersionOf(path);
  // Also while nothing is there: another file's job may be about to publish.
  if (IsTaken(target, source))
    return Error(kOutputFailed, path + " belongs to another file; rename this one");
  for (const Entry* entry : record_.FindAllAt(target)) {
    if (entry->made_version == version) return absl::OkStatus();
  }
  if (version.empty() || !is_guarded_) return absl::OkStatus();
  const bool may_be_source = guard_.value().MayBeSource(path);
  if (source.force && !may_be_source) return absl::OkStatus();
  return Error(kOutputFailed,
               absl::StrCat(path, " is not as a folder run left it, so it is kept; move it away",
                            may_be_source ? "" : ", or give --force"));
}

// Before the entry's file is replaced.
absl::Status FolderRun::SpareIfOfAnother(const Entry* entry, const Source& source) {
  if (entry == nullptr || !is_guarded_ || !makes_video_files_ || command_.start.validate_only() ||
      entry->source_version == source.version || VersionOf(PathOf(entry->target)).empty() ||
      StillMatches(source.path, entry->source_sample)) {
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(KeepAside(command_.output, entry->target, waiter_));
  report_.AddNote("some sources have new contents; what was made of the old ones is kept in " +
                  PathOf(kReplacedFolder));
  return absl::OkStatus();
}

// For an output that is not in the record, as those of the first release are not. A file that is
// moved or copied in keeps its old modification time, but not its change time.
bool FolderRun::LooksMadeFrom(const std::string& file, const Source& source,
                              bool keeps_dates) const {
  struct stat made{};
  struct stat own{};
  if (stat(PathOf(file).c_str(), &made) != 0 || stat(source.path.c_str(), &own) != 0) return false;
  const absl::Time modified = absl::TimeFromTimespec(own.st_mtim);
  absl::Time when = absl::TimeFromTimespec(made.st_mtim);
  if (keeps_dates) {
    // It was made without its metadata, or is a mere copy.
    if (when != modified || made.st_size == own.st_size) return false;
    when = absl::TimeFromTimespec(made.st_ctim);
  }
  return when >= std::max(modified, absl::TimeFromTimespec(own.st_ctim));
}

// For a file that is not in the record. The daemon may still have the job of a run that kept none.
absl::Status FolderRun::AdoptEarlierJob(const Source& source, Entry entry) {
  if (!is_guarded_ && VersionOf(PathOf(entry.witness)).empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Job* job,
                   jobs_.FindEarlier(command_.input / source.name, PathOf(entry.target)));
  if (job == nullptr) return absl::OkStatus();
  entry.source = source.path;
  entry.settings = SettingsOf(job->transcode());
  if (!job->has_end_time() ||
      LooksMadeFrom(entry.witness, source, job->transcode().spec().keep_metadata())) {
    entry.source_version = source.version;
    if (is_guarded_) entry.source_sample = SampleOf(source.path, source.bytes);
  }
  if (job->has_end_time()) {
    RecordSuccess(job->result(), entry);
  } else if (is_guarded_) {
    entry.job = job->id();
    entry.earlier_file = IdentityOf(PathOf(entry.witness));
    record_.Put(entry);
  }
  return absl::OkStatus();
}

// Otherwise it would pass for another source once it changes.
void FolderRun::NoteMove(const Source& source, Entry& entry) {
  if (std::exchange(entry.source, source.path) != source.path) record_.Put(entry);
}

// Brings an entry up to date with its job, and returns that if it is under way.
absl::StatusOr<std::optional<v1::Job>> FolderRun::Refresh(Entry& entry) {
  if (entry.job.empty()) return std::nullopt;
  const absl::StatusOr<v1::Job> job = jobs_.Get(entry.job);
  if (Is(job.status(), kJobNotFound)) {
    // The daemon has forgotten it. Only a job that succeeds leaves a new file.
    const std::string now = IdentityOf(PathOf(entry.witness));
    if (!now.empty() && now != entry.earlier_file) RecordSuccess({}, entry);
    return std::nullopt;
  }
  RETURN_IF_ERROR(job.status());
  if (!job->has_end_time()) return *job;
  if (job->state() == v1::Job::SUCCEEDED) RecordSuccess(job->result(), entry);
  return std::nullopt;
}

void FolderRun::RecordSuccess(const v1::TranscodeResult& result, Entry& entry) {
  entry.job = entry.earlier_file = "";
  entry.skipped = result.skipped();
  entry.warnings = absl::StrJoin(result.warnings(), ",");
  entry.notes = entry.warnings.empty() ? "" : absl::StrJoin(result.notes(), "; ");
  entry.bytes = 0;
  for (const v1::OutputFile& file : result.files()) entry.bytes += file.size_bytes();
  if (to_url_) return;
  // Renditions are not named as the output is.
  if (!result.files().empty() && VersionOf(PathOf(entry.witness)).empty())
    entry.witness = WitnessOf(fs::path(entry.target).parent_path() / result.files(0).file_name());
  if (entry.skipped.empty()) entry.made_version = VersionOf(PathOf(entry.witness));
  record_.Put(entry);
}

// Returns whether the file needs no new job.
absl::StatusOr<bool> FolderRun::TakeRecorded(const Source& source, Entry& entry) {
  ASSIGN_OR_RETURN(const std::optional<v1::Job> under_way, Refresh(entry));
  const bool same_bytes = entry.source_version == source.version;
  const bool same_settings = entry.settings == jobs_.settings();
  if (under_way && same_bytes && (same_settings || !source.force)) {
    if (!same_settings)
      report_.AddNote("some jobs under way have other settings; --force redoes them");
    NoteMove(source, entry);
    RETURN_IF_ERROR(Follow(source, entry, *under_way, /*existed=*/true));
    return true;
  }
  const bool finished =
      entry.job.empty() && (!entry.skipped.empty() || !VersionOf(PathOf(entry.witness)).empty());
  if (same_bytes && !source.force && finished) {
    NoteMove(source, entry);
    RETURN_IF_ERROR(ReportFinished(source, entry, Outcome::kDone));
    return true;
  }
  // It could otherwise publish after the job that takes its place.
  if (under_way && !command_.start.validate_only()) {
    ASSIGN_OR_RETURN(const v1::Job ended, jobs_.Cancel(entry.job));
    report_.UpdateJob(ended);
    if (ended.state() == v1::Job::SUCCEEDED) RecordSuccess(ended.result(), entry);
  }
  return false;
}

absl::Status FolderRun::Submit(const Source& source, Entry entry) {
  if (command_.start.validate_only()) return DryRun(source, entry.target);
  // An old job's word counts only where the record has none: a later job may have replaced its
  // file.
  const bool redo = source.force || !entry.source.empty();
  entry.earlier_file = to_url_ ? "" : IdentityOf(PathOf(entry.witness));
  entry.source_sample = to_url_ || !is_guarded_ ? "" : SampleOf(source.path, source.bytes);
  ASSIGN_OR_RETURN(const v1::CreateJobResponse answer,
                   jobs_.Submit(command_.input / source.name, PathOf(entry.target), redo));
  entry.source = source.path;
  entry.source_version = source.version;
  entry.settings = jobs_.settings();
  if (answer.existed() && answer.job().has_end_time()) {
    RecordSuccess(answer.job().result(), entry);
    return ReportFinished(source, entry, Outcome::kDone);
  }
  entry.job = answer.job().id();
  entry.skipped = entry.warnings = entry.notes = "";
  entry.bytes = 0;
  if (!to_url_) record_.Put(entry);
  return Follow(source, entry, answer.job(), answer.existed());
}

absl::Status FolderRun::DryRun(const Source& source, const std::string& target) {
  const fs::path input = command_.input / source.name;
  const absl::StatusOr<v1::TranscodeResult> plan = jobs_.Plan(input, PathOf(target));
  if (Is(plan.status(), kBadInput) || Is(plan.status(), kInputOverLimit)) {
    // Such a file is queued like any other, and fails only its own job.
    Remark(command_, absl::StrCat(input.string(), " will fail: ", plan.status().message()));
  } else if (!plan.ok()) {
    return plan.status();
  } else if (!plan->skipped().empty()) {
    Remark(command_, absl::StrCat(input.string(), " will be skipped: ", plan->skipped()));
  }
  Remark(command_, input.string() + " -> " + PathOf(target));
  report_.Set(source.name, {Outcome::kPending, target});
  return report_.AddJob(nullptr, /*existed=*/false);
}

absl::Status FolderRun::Follow(const Source& source, const Entry& entry, const v1::Job& job,
                               bool existed) {
  pending_[source.name] = {source, entry};
  report_.Set(source.name, {Outcome::kPending, entry.target});
  return report_.AddJob(&job, existed);
}

absl::Status FolderRun::Conclude(Pending pending, const absl::StatusOr<v1::Job>& ended) {
  if (!ended.ok() && !IsFileFailure(ended.status())) return ended.status();
  auto& [source, entry] = pending;
  if (ended.ok()) report_.UpdateJob(*ended);
  const absl::StatusOr<v1::TranscodeResult> result =
      ended.ok() ? OutcomeOf(*ended) : ended.status();
  absl::Status status = result.status();
  if (result.ok()) {
    RecordSuccess(*result, entry);
    status = ReportFinished(source, entry, Outcome::kConverted);
    if (!status.ok() && !IsFileFailure(status)) return status;
  }
  if (!status.ok()) report_.Set(source.name, {.state = Outcome::kFailed, .failure = status});
  pending_.erase(source.name);
  return absl::OkStatus();
}

absl::Status FolderRun::ReportFinished(const Source& source, const Entry& entry, Outcome state) {
  FileOutcome outcome{.state = state,
                      .output = entry.target,
                      .note = entry.notes,
                      .warnings = absl::StrSplit(entry.warnings, ',', absl::SkipEmpty()),
                      .input_bytes = entry.bytes > 0 ? source.bytes : 0,
                      .output_bytes = entry.bytes};
  if (state == Outcome::kDone && !to_url_ && outcome.note.empty()) {
    if (entry.bytes == 0) outcome.note = "its job has expired, so any warnings are not known";
    if (!HaveSameSize(VersionOf(PathOf(entry.witness)), entry.made_version))
      outcome.note = "its output has been changed since it was made";
  }
  if (!entry.skipped.empty()) {
    if (mirrors()) RETURN_IF_ERROR(Copy(source));
    outcome = {
        Outcome::kSkipped, mirrors() ? source.name.string() : "",
        entry.skipped + (mirrors() ? "; the original is copied" : "; OUT has nothing of it")};
  }
  if (entry.settings != jobs_.settings()) {
    outcome.state = Outcome::kChanged;
    outcome.note = absl::StrCat("its settings were different; it is redone only with --force",
                                entry.notes.empty() ? "" : "; ", entry.notes);
  }
  report_.Set(source.name, std::move(outcome));
  return absl::OkStatus();
}

absl::Status FolderRun::Copy(const Source& source) {
  const std::string path = PathOf(source.name);
  const Entry* known = record_.Find(RecordKind::kCopy, source.name);
  const std::string there = VersionOf(path);
  const Entry* output = record_.Find(RecordKind::kOutput, source.name);
  // A copy that someone has edited since is left to them.
  if (known != nullptr && known->source_version == source.version && !there.empty() &&
      (output == nullptr || output->made_version != there)) {
    Entry entry = *known;
    NoteMove(source, entry);
    return absl::OkStatus();
  }
  if (there.empty() || !HaveSameBytes(source.path, path, waiter_)) {
    RETURN_IF_ERROR(guard_.value().CheckTarget(path));
    RETURN_IF_ERROR(CheckReplaceable(source.name, source.name, source));
    if (command_.start.validate_only()) return absl::OkStatus();
    RETURN_IF_ERROR(SpareIfOfAnother(known, source));
    RETURN_IF_ERROR(CopyWhole(source.path, path, waiter_));
  } else if (std::error_code error;
             fs::is_symlink(path, error) || guard_.value().MayBeSource(path)) {
    // It is right as it is, but it is not ours to replace later.
    return guard_.value().CheckTarget(path);
  }
  record_.Put({RecordKind::kCopy, source.name, source.path, source.version, VersionOf(path),
               SampleOf(source.path, source.bytes)});
  return absl::OkStatus();
}

}  // namespace transcoded::cli
