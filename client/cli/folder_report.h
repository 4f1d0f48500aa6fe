#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/errors.h"
#include "client/cli/command_line.h"
#include "transcode/v1/job.pb.h"

namespace transcoded::cli {

// The summary has been printed, and names them.
inline constexpr Reason kFilesFailed{absl::StatusCode::kAborted, "FILES_FAILED"};

// What has become of one of a folder's files.
struct FileOutcome {
  enum class State {
    kPending,
    kConverted,
    // In an earlier run.
    kDone,
    kSkipped,
    // It was done with other settings, and is left as it is.
    kChanged,
    // A sidecar, in this run or an earlier one.
    kCopied,
    kFailed,
  };

  State state = State::kPending;
  // For a skipped file, its copy; empty if there is none.
  std::string output;
  // Why it was skipped, or what else there is to know.
  std::string note;
  std::vector<std::string> warnings;
  // Both are zero unless both are known.
  int64_t input_bytes = 0;
  int64_t output_bytes = 0;
  absl::Status failure;
};

// Tells of a folder run as it goes, and sums it up. Not thread-safe.
class FolderReport {
 public:
  explicit FolderReport(const Command& command) : command_(command) {}

  // Prints its ID. Null for one that a dry run would queue.
  absl::Status AddJob(const transcode::v1::Job* job, bool existed);
  void UpdateJob(const transcode::v1::Job& job);
  // Replaces any earlier outcome of the file.
  void Set(const std::filesystem::path& input, FileOutcome outcome);
  void SetIgnored(std::vector<std::filesystem::path> files) { ignored_ = std::move(files); }
  void SetHidden(std::vector<std::filesystem::path> files) { hidden_ = std::move(files); }
  void AddNote(const std::string& note);

  // Prints the summary. After a wait, fails with kFilesFailed if any file did.
  absl::Status Finish() const;

 private:
  struct Sizes {
    int64_t input = 0;
    int64_t output = 0;
  };

  bool waits() const { return command_.job.wait || command_.job.watch; }
  int Count(FileOutcome::State state) const;
  // Whatever their settings were, as scripts expect.
  int CountDone() const;
  Sizes TotalSizes() const;
  void PrintCounts() const;
  void PrintFirstFew(const std::vector<std::string>& lines) const;
  void PrintEnding() const;
  std::string AsJson() const;

  const Command& command_;
  std::map<std::filesystem::path, FileOutcome> files_;
  std::vector<std::filesystem::path> ignored_;
  std::vector<std::filesystem::path> hidden_;
  std::vector<std::string> notes_;
  // For JSON alone. By ID, each one's place.
  std::vector<transcode::v1::Job> jobs_;
  std::map<std::string, size_t> job_places_;
  int queued_ = 0;
  int under_way_ = 0;
};

}  // namespace transcoded::cli
