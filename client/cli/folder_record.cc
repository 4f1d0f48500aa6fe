#include "client/cli/folder_record.h"

#include <fcntl.h>

#include <array>
#include <fstream>
#include <optional>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/unique_fd.h"
#include "client/failures.h"
#include "client/write_all.h"

namespace transcoded::cli {
namespace {

using RecordEntry = FolderRecord::Entry;

constexpr const char* kRecordName = ".transcoded-folder";
// A line is its kind, these, the size and kEndOfLine, with tabs between. Later versions read it,
// and may add fields only before the end.
constexpr std::array kTextFields{&RecordEntry::target,         &RecordEntry::source,
                                 &RecordEntry::source_version, &RecordEntry::made_version,
                                 &RecordEntry::settings,       &RecordEntry::job,
                                 &RecordEntry::earlier_file,   &RecordEntry::witness,
                                 &RecordEntry::skipped,        &RecordEntry::warnings};
constexpr const char* kEndOfLine = "end";

// Unset for a line that was cut short.
std::optional<RecordEntry> ParseRecordLine(const std::string& line) {
  const std::vector<absl::string_view> fields = absl::StrSplit(line, '\t');
  if (fields.size() < kTextFields.size() + 3 || fields.back() != kEndOfLine ||
      (fields[0] != "copy" && fields[0] != "output")) {
    return std::nullopt;
  }
  RecordEntry entry{fields[0] == "copy" ? FolderRecord::Kind::kCopy : FolderRecord::Kind::kOutput};
  for (size_t i = 0; i < kTextFields.size(); ++i) {
    if (!absl::CUnescape(fields[i + 1], &(entry.*kTextFields[i]))) return std::nullopt;
  }
  if (!absl::SimpleAtoi(fields[kTextFields.size() + 1], &entry.bytes)) return std::nullopt;
  return entry;
}

}  // namespace

bool FolderRecord::Entry::IsOf(const std::filesystem::path& file,
                               const std::string& version) const {
  return file == source ||
         (version == source_version && file.filename() == std::filesystem::path(source).filename());
}

absl::StatusOr<FolderRecord> FolderRecord::Read(const std::filesystem::path& folder,
                                                bool writable) {
  FolderRecord record;
  const std::filesystem::path path = folder / kRecordName;
  std::ifstream file(path);
  if (!file && errno != ENOENT) return ErrnoFailure(kOutputFailed, "cannot read", path.native());
  for (std::string line; std::getline(file, line);) {
    if (const std::optional<Entry> entry = ParseRecordLine(line)) record.Put(*entry);
  }
  if (file.bad()) return ErrnoFailure(kOutputFailed, "cannot read", path.native());
  if (writable) record.file_ = path;
  return record;
}

const FolderRecord::Entry* FolderRecord::Find(Kind kind, const std::string& target) const {
  const auto found = entries_.find({kind, target});
  return found != entries_.end() ? &found->second : nullptr;
}

void FolderRecord::Put(const Entry& entry) {
  entries_[{entry.kind, entry.target}] = entry;
  if (file_.empty()) return;
  // It begins with the line break, which ends any line that a crash cut short.
  std::string line = entry.kind == Kind::kCopy ? "\ncopy" : "\noutput";
  for (const auto field : kTextFields) line += "\t" + absl::Utf8SafeCEscape(entry.*field);
  absl::StrAppend(&line, "\t", entry.bytes, "\t", kEndOfLine);
  const UniqueFd file(
      open(file_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (!file.valid() || !WriteAll(file.get(), line))
    status_.Update(ErrnoFailure(kOutputFailed, "cannot write", file_.native()));
}

}  // namespace transcoded::cli
