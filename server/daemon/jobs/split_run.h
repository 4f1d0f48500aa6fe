#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "server/daemon/jobs/file_input.h"
#include "server/daemon/jobs/job.h"
#include "server/daemon/storage/workspace.h"

namespace transcoded {

struct FinishedPiece {
  std::optional<int> part;  // Unset for the audio.
  std::string file_name;
  v1::TranscodeResult result;
};

// Keeps the pieces of a split job, so that another run of it need not make them again.
class PieceJournal {
 public:
  virtual ~PieceJournal() = default;

  // Those of earlier runs with the same split.
  virtual std::vector<FinishedPiece> Finished() const = 0;

  // For each attempt at a piece: a name in the workspace that no other run uses, and the folder
  // that the task is given.
  virtual std::string NewName() = 0;
  virtual absl::StatusOr<UniqueFd> FolderFor(const std::string& name) = 0;

  virtual absl::Status Record(const FinishedPiece& piece) = 0;
  // Takes back a part, before its file is removed.
  virtual absl::Status Forget(int part) = 0;
};

// Runs a job's video parts and its audio, which all write in one workspace. Destroying it cancels
// them. Not thread-safe.
class SplitRun {
 public:
  // The job, the input, the workspace and the journal, which may be null, must outlive it.
  SplitRun(Job& job, const FileInput& input, Workspace& workspace, Split split,
           PieceJournal* journal)
      : job_(job),
        input_(input),
        workspace_(workspace),
        split_(std::move(split)),
        journal_(journal) {}

  // Fails with CANNOT_SPLIT when the job must run whole instead.
  absl::Status Run();

  // The rest needs a Run that succeeded. `prepare` gives the first two descriptors.
  Task MakeJoin(Task::Prepare prepare) const;
  // For after the join. Fails with CANNOT_SPLIT.
  absl::Status CheckNoPartIsSpoilt();
  absl::StatusOr<v1::TranscodeResult> ResultWith(const Task& join) const;
  v1::TranscodeResult ResultOfStills() const;

 private:
  struct Piece {
    std::optional<int> part;  // Unset for the audio.
    std::string file_name;    // Of the current attempt.
    Seconds begun = 0;        // Likewise.
    std::optional<Task> task;
  };

  struct FinishedPart {
    std::string file_name;
    v1::TranscodeResult result;
    Seconds begun;  // Long ago, if in an earlier run.
  };

  bool MayHaveSpoilt(const CardFailure& failure, const FinishedPart& part) const;
  absl::Status DropSpoiltParts();
  void Begin(std::optional<int> part);
  absl::StatusOr<TaskFiles> PrepareAttempt(Piece& piece);
  absl::Status AdvancePieces();
  void FillWindow();
  void Collect(const FinishedPiece& piece, Seconds begun);
  void ReportProgress() const;
  v1::TranscodeResult SumOfPieces() const;

  Job& job_;
  const FileInput& input_;
  Workspace& workspace_;
  const Split split_;
  PieceJournal* journal_;
  std::list<Piece> pieces_;  // Those that are queued or running.
  std::set<int> parts_to_begin_;
  int parts_running_ = 0;
  int attempts_ = 0;
  std::map<int, FinishedPart> parts_;
  std::string audio_file_name_;  // Empty until it is finished.
  v1::TranscodeResult remarks_;  // Only the notes that are no part's own.
};

}  // namespace transcoded
