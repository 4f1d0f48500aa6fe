#include "client/cli/submit_folder.h"

#include <algorithm>
#include <cstdio>
#include <functional>
#include <iterator>
#include <map>
#include <set>

#include "absl/time/clock.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "client/cli/folder_run.h"
#include "client/cli/growth_watch.h"
#include "client/cli/text.h"
#include "client/failures.h"

namespace transcoded::cli {
namespace {

namespace fs = std::filesystem;
namespace v1 = transcode::v1;

absl::Status CheckOutputFolder(const Command& command) {
  const bool to_url = !SchemeOf(command.output).empty();
  std::error_code error;
  if (to_url ? SchemeOf(command.output) != "s3"
             : fs::exists(command.output, error) && !fs::is_directory(command.output, error)) {
    return Error(kInvalidSpec, "IN is a folder, so OUT must be a folder or an s3:// prefix");
  }
  if (const fs::path name = fs::path(command.output).filename();
      !fs::exists(command.output, error) && (NamesPackage(name.native()) || IsMediaName(name))) {
    return Error(kInvalidSpec,
                 "IN is a folder, so OUT must be one too; --format picks the kind of file");
  }
  if (!fs::equivalent(command.input, command.output, error)) return absl::OkStatus();
  return Error(kInvalidSpec, "the output is the same folder as the input");
}

// Lists the input folder once, or again and again, and gives its files to the run.
class FolderSubmission {
 public:
  FolderSubmission(const Command& command, FolderRun& run, FolderReport& report,
                   const Waiter& waiter)
      : command_(command), run_(run), report_(report), waiter_(waiter) {}

  absl::Status SubmitOnce() {
    ASSIGN_OR_RETURN(const FolderTree tree, List());
    if (tree.videos.empty()) {
      return Error(kInputNotFound, "there is no video file under " + command_.input);
    }
    std::map<fs::path, std::string> versions;
    RETURN_IF_ERROR(Take(tree, [&](const fs::path& file) {
      versions[file] = VersionOf(command_.input / file);
      return true;
    }));
    if (command_.job.wait) {
      RETURN_IF_ERROR(run_.AwaitAll());
      ReportChangesSince(versions);
      return absl::OkStatus();
    }
    const v1::TranscodeSpec& spec = command_.start.spec();
    if (run_.mirrors() && (spec.only_if_smaller() || !spec.skip_codecs().empty()))
      report_.AddNote(
          "a video that its job skips is copied to OUT by the next run, or with --wait");
    if (refusals_ == 0) return absl::OkStatus();
    return Error({first_refusal_.code(), ReasonOf(first_refusal_).c_str()},
                 absl::StrCat(refusals_, " of ", tree.videos.size(),
                              " files were not submitted; the first: ", first_refusal_.message()));
  }

  // Until it is stopped, or its time is up.
  absl::Status Watch() {
    constexpr absl::Duration kShortestPause = absl::Seconds(1);
    constexpr absl::Duration kLongestPause = absl::Minutes(1);
    ASSIGN_OR_RETURN(const FolderTree first, List());
    // --force is for what was there at the start.
    for (const FolderTree::Video& video : first.videos) to_force_.insert(video.input);
    to_force_.insert(first.sidecars.begin(), first.sidecars.end());
    for (absl::Status trouble;;) {
      const absl::Time began = absl::Now();
      const absl::StatusOr<FolderTree> tree = List();
      // A large library must not keep its disk busy with listings.
      const absl::Duration pause =
          std::clamp(10 * (absl::Now() - began), kShortestPause, kLongestPause);
      const absl::Status status = tree.ok() ? TakeReady(*tree) : tree.status();
      // A daemon that restarts, or a folder that is moved while it is listed, ends nothing.
      const bool may_pass =
          absl::IsUnavailable(status) || absl::IsResourceExhausted(status) || !tree.ok();
      if (Is(status, kCancelled) || Is(status, kTimedOut)) return absl::OkStatus();
      if (!status.ok() && !may_pass) return status;
      if (std::exchange(trouble, status) != status && !status.ok())
        Remark(command_, absl::StrCat(status.message(), "; still watching"));
      const absl::Status slept = waiter_.Sleep(pause);
      if (Is(slept, kCancelled) || Is(slept, kTimedOut)) return absl::OkStatus();
      RETURN_IF_ERROR(slept);
    }
  }

 private:
  absl::StatusOr<FolderTree> List() {
    ASSIGN_OR_RETURN(FolderTree tree, FolderTree::Read(command_.input, command_.output,
                                                       OutputEnding(command_.start.spec())));
    if (run_.makes_video_files() && !run_.mirrors() && !tree.sidecars.empty())
      report_.AddNote("sidecar files were not copied; --wait copies them");
    if (!run_.mirrors())
      std::ranges::move(std::exchange(tree.sidecars, {}), std::back_inserter(tree.others));
    report_.SetIgnored(tree.others);
    report_.SetHidden(tree.hidden);
    return tree;
  }

  // A wait can last days, and its summary is read as true of the folder as it is at the end.
  void ReportChangesSince(const std::map<fs::path, std::string>& versions) {
    absl::StatusOr<FolderTree> tree = List();
    if (!tree.ok()) return report_.AddNote(std::string(tree.status().message()));
    const auto check = [&](const fs::path& file) {
      const auto taken = versions.find(file);
      if (taken == versions.end()) {
        tree->others.push_back(file);
        report_.AddNote("files that came during the run are ignored; the next run takes them");
      } else if (taken->second != VersionOf(command_.input / file)) {
        report_.Set(file,
                    {.state = FileOutcome::State::kFailed,
                     .failure = Error(kInputChanged,
                                      "it changed during the run; run again once it is whole")});
      }
    };
    for (const FolderTree::Video& video : tree->videos) check(video.input);
    std::ranges::for_each(tree->sidecars, check);
    report_.SetIgnored(tree->others);
  }

  absl::Status TakeReady(const FolderTree& tree) {
    constexpr int kMostUnfinishedToAskOf = 32;
    const absl::Time now = absl::Now();
    std::set<fs::path> ready;
    const auto look_at = [&](const fs::path& file) {
      if (growth_.IsReady(command_.input / file, now)) ready.insert(file);
    };
    for (const FolderTree::Video& video : tree.videos) look_at(video.input);
    std::ranges::for_each(tree.sidecars, look_at);
    growth_.ForgetUnseenSince(now);
    if (!ready.empty())
      RETURN_IF_ERROR(Take(tree, [&](const fs::path& file) { return ready.contains(file); }));
    return run_.CollectEnded(kMostUnfinishedToAskOf);
  }

  // The videos go first, so that it is the daemon that makes the folders which it must write in.
  absl::Status Take(const FolderTree& tree, const std::function<bool(const fs::path&)>& is_due) {
    constexpr int kMostRefusalsInARow = 10;
    run_.Guard(tree);
    int in_a_row = 0;
    for (const FolderTree::Video& video : tree.videos) {
      if (!is_due(video.input)) continue;
      const absl::Status status = run_.TakeVideo(video, IsForced(video.input));
      RETURN_IF_ERROR(Account(video.input, status));
      first_refusal_.Update(status);
      refusals_ += status.ok() ? 0 : 1;
      // Such a mistake is in the command, and would be told of for every file.
      in_a_row = Is(status, kInvalidSpec) || Is(status, kPathNotAllowed) ? in_a_row + 1 : 0;
      if (in_a_row == kMostRefusalsInARow) return status;
    }
    for (const fs::path& file : tree.sidecars) {
      if (is_due(file)) RETURN_IF_ERROR(Account(file, run_.TakeSidecar(file, IsForced(file))));
    }
    return absl::OkStatus();
  }

  bool IsForced(const fs::path& file) const {
    return command_.job.force && (!command_.job.watch || to_force_.contains(file));
  }

  absl::Status Account(const fs::path& file, const absl::Status& status) {
    if (!status.ok() && !IsFileFailure(status)) return status;
    if (!status.ok()) report_.Set(file, {.state = FileOutcome::State::kFailed, .failure = status});
    if (command_.job.watch) growth_.MarkTaken(command_.input / file);
    to_force_.erase(file);
    return absl::OkStatus();
  }

  const Command& command_;
  FolderRun& run_;
  FolderReport& report_;
  const Waiter& waiter_;
  GrowthWatch growth_;
  std::set<fs::path> to_force_;
  absl::Status first_refusal_;
  int refusals_ = 0;
};

}  // namespace

absl::Status SubmitFolder(const Command& command, const v1::CreateJobRequest& request,
                          const Client& planner, const JobClient& client,
                          const CallOptions& options) {
  RETURN_IF_ERROR(CheckOutputFolder(command));
  FolderRecord record;
  if (SchemeOf(command.output).empty()) {
    ASSIGN_OR_RETURN(record, FolderRecord::Read(command.output));
  }
  ASSIGN_OR_RETURN(const Waiter waiter, Waiter::Create(options.deadline));
  const std::stop_callback on_stop(options.stop, [&] { waiter.Interrupt(); });
  FolderJobs jobs(command, request, planner, client, options);
  FolderReport report(command);
  FolderRun run(command, jobs, record, report, waiter);
  FolderSubmission submission(command, run, report, waiter);
  RETURN_IF_ERROR(command.job.watch ? submission.Watch() : submission.SubmitOnce());
  if (!record.status().ok()) {
    report.AddNote(absl::StrCat(record.status().message(),
                                "; the next run will not know what this one has done"));
  }
  return report.Finish();
}

Location LocateFile(const std::string& name) {
  if (SchemeOf(name).empty()) return fs::path(name);
  return Url{name};
}

void Remark(const Command& command, const std::string& text) {
  if (!command.quiet && !command.json) std::fprintf(stderr, "%s\n", Printable(text).c_str());
}

}  // namespace transcoded::cli
