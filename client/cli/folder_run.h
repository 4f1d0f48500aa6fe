#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "client/cli/folder_jobs.h"
#include "client/cli/folder_record.h"
#include "client/cli/folder_report.h"
#include "client/cli/source_guard.h"
#include "client/waiter.h"

namespace transcoded::cli {

// Decides what each of a folder's files needs, has that done, and records and reports the outcome.
// All that it is made from must outlive it. Not thread-safe.
//
// A library run has one of the flags for libraries. Any other run may be a script's that was
// written for the first release. It puts nothing but outputs in the folder, and replaces any older
// file there, unless the folder has the record of a library run.
class FolderRun {
 public:
  FolderRun(const Command& command, FolderJobs& jobs, FolderRecord& record, FolderReport& report,
            const Waiter& waiter);

  // One for each source, in a folder.
  bool makes_video_files() const { return makes_video_files_; }
  // Whether the output folder is to stand in for the input folder, and so gets copies of the
  // sidecars and of the videos that are skipped.
  bool mirrors() const { return is_library_run_ && makes_video_files_; }

  // Before the files of each listing.
  void Guard(const FolderTree& tree) { guard_.emplace(command_.input, command_.output, tree); }
  // These leave it to the caller to report their failure.
  absl::Status TakeVideo(const FolderTree::Video& video, bool force);
  absl::Status TakeSidecar(const std::filesystem::path& input, bool force);

  // Reports the jobs that have ended. It stops looking after so many that have not.
  absl::Status CollectEnded(int most_unfinished);
  absl::Status AwaitAll();

 private:
  using Entry = FolderRecord::Entry;

  // A file under the input folder, as it was when it was taken.
  struct Source {
    std::filesystem::path name;
    std::filesystem::path path;
    std::string version;
    int64_t bytes = 0;
    bool force = false;
  };

  struct Pending {
    Source source;
    Entry entry;
  };

  absl::StatusOr<Source> SourceAt(const std::filesystem::path& name, bool force) const;
  std::string PathOf(const std::string& target) const;
  bool IsTaken(const std::string& target, const Source& source) const;
  absl::StatusOr<std::string> ChooseTarget(const FolderTree::Video& video,
                                           const Source& source) const;
  absl::Status CheckReplaceable(const std::string& target, const std::string& file,
                                const Source& source) const;

  absl::Status SpareIfOfAnother(const Entry* entry, const Source& source);
  bool LooksMadeFrom(const std::string& file, const Source& source, bool keeps_dates) const;
  absl::Status AdoptEarlierJob(const Source& source, Entry entry);
  void NoteMove(const Source& source, Entry& entry);

  absl::StatusOr<std::optional<transcode::v1::Job>> Refresh(Entry& entry);
  void RecordSuccess(const transcode::v1::TranscodeResult& result, Entry& entry);
  absl::StatusOr<bool> TakeRecorded(const Source& source, Entry& entry);
  absl::Status Submit(const Source& source, Entry entry);
  absl::Status DryRun(const Source& source, const std::string& target);
  absl::Status Follow(const Source& source, const Entry& entry, const transcode::v1::Job& job,
                      bool existed);
  absl::Status Conclude(Pending pending, const absl::StatusOr<transcode::v1::Job>& ended);
  absl::Status ReportFinished(const Source& source, const Entry& entry, FileOutcome::State state);
  absl::Status Copy(const Source& source);

  const Command& command_;
  FolderJobs& jobs_;
  FolderRecord& record_;
  FolderReport& report_;
  const Waiter& waiter_;
  bool to_url_;
  bool is_library_run_;
  // Its sources may have been deleted, so what is in the output folder must not be lost.
  bool is_guarded_;
  bool makes_video_files_;
  std::optional<SourceGuard> guard_;
  // By the source's name.
  std::map<std::filesystem::path, Pending> pending_;
};

// Whether it is one file's own fault, so that the others may go on.
bool IsFileFailure(const absl::Status& status);

}  // namespace transcoded::cli
