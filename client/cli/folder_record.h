#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace transcoded::cli {

// What folder runs have put in an output folder, and from what. It is a hidden file there, because
// the daemon forgets a job after its retention time. Lines are only appended, so a crash or a
// second run at once loses none. Not thread-safe.
class FolderRecord {
 public:
  enum class Kind { kOutput, kCopy };

  struct Entry {
    Kind kind = Kind::kOutput;
    std::string target;  // Relative to the folder.
    std::string source;  // Absolute.
    std::string source_version;
    // The version of the file as it was made. A file with another has been changed by someone else.
    std::string made_version;
    // See SampleOf.
    std::string source_sample;

    // The rest is for an output.
    std::string settings;
    // Set until the job is known to have succeeded, with what was at the target before it.
    std::string job;
    std::string earlier_file;
    // Relative to the folder: the file that shows it to be there.
    std::string witness;
    std::string skipped;
    std::string warnings;  // With commas between.
    std::string notes;     // Only with warnings.
    int64_t bytes = 0;     // Zero when not known.

    // Also if the input folder has moved since.
    bool IsOf(const std::filesystem::path& file, const std::string& version) const;
  };

  // Keeps nothing beyond this run.
  FolderRecord() = default;
  static absl::StatusOr<FolderRecord> Read(const std::filesystem::path& folder);

  bool was_there() const { return was_there_; }
  // Until this, entries are kept only for this run.
  void StartWriting() { writable_ = !file_.empty(); }

  // Null if there is none.
  const Entry* Find(Kind kind, const std::string& target) const;
  // The entries of both kinds for that file. A folder that ignores letter case may have it under
  // several spellings.
  std::vector<const Entry*> FindAllAt(const std::string& target) const;
  // If the file cannot be written, the entry still holds for this run.
  void Put(const Entry& entry);
  // The first failure to write.
  const absl::Status& status() const { return status_; }

 private:
  std::filesystem::path file_;
  bool was_there_ = false;
  bool writable_ = false;
  std::map<std::pair<Kind, std::string>, Entry> entries_;
  // By each target in lower case: its entries.
  std::map<std::string, std::set<std::pair<Kind, std::string>>> spellings_;
  absl::Status status_;
};

}  // namespace transcoded::cli
