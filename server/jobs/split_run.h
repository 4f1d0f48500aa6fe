#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>

#include "server/jobs/file_input.h"
#include "server/jobs/job.h"
#include "server/storage/workspace.h"

namespace transcoded {

// Runs a job's video parts and its sound, which all write in one workspace. Destroying it cancels
// them. Not thread-safe.
class SplitRun {
 public:
  // The job, the input and the workspace must outlive it.
  SplitRun(Job& job, const FileInput& input, Workspace& workspace, Split split)
      : job_(job), input_(input), workspace_(workspace), split_(std::move(split)) {}

  // Fails with CANNOT_SPLIT when the job must run whole instead.
  absl::Status Run();

  // The rest needs a Run that succeeded. `prepare` gives the first two descriptors.
  Task MakeJoin(Task::Prepare prepare) const;
  v1::TranscodeResult ResultWith(const Task& join) const;
  v1::TranscodeResult ResultOfStills() const;

 private:
  struct Piece {
    std::optional<int> part;  // Unset for the sound.
    std::string file_name;    // Of the current attempt.
    std::optional<Task> task;
  };

  void Begin(std::optional<int> part);
  absl::StatusOr<std::vector<UniqueFd>> PrepareAttempt(Piece& piece);
  absl::Status AdvancePieces();
  void Collect(const Piece& piece);
  void ReportProgress() const;
  v1::TranscodeResult Complete(v1::TranscodeResult result) const;

  Job& job_;
  const FileInput& input_;
  Workspace& workspace_;
  const Split split_;
  std::list<Piece> pieces_;  // Those that are queued or running.
  int parts_begun_ = 0;
  int parts_done_ = 0;
  int attempts_ = 0;

  // What the finished pieces add up to.
  wire::Join join_;
  v1::TranscodeResult sum_;
  std::map<DeviceIndex, std::string> devices_;
};

}  // namespace transcoded
