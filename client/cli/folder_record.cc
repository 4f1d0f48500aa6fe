#include "client/cli/folder_record.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <cwctype>
#include <fstream>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/unique_fd.h"
#include "client/failures.h"
#include "client/utf8.h"
#include "client/write_all.h"

namespace transcoded::cli {
namespace {

using RecordEntry = FolderRecord::Entry;

constexpr const char* kRecordName = ".transcoded-folder";
// A line is its kind, these, the size and kEndOfLine, with tabs between. Later versions
// read it, and may add fields only before the end.
constexpr std::array kTextFields{
    &RecordEntry::target,       &RecordEntry::source,   &RecordEntry::source_version,
    &RecordEntry::made_version, &RecordEntry::settings, &RecordEntry::job,
    &RecordEntry::earlier_file, &RecordEntry::witness,  &RecordEntry::skipped,
    &RecordEntry::warnings,     &RecordEntry::notes,    &RecordEntry::source_sample};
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

std::string InLowerCase(const std::string& name) {
  static const std::unique_ptr<std::remove_pointer_t<locale_t>, decltype(&freelocale)> unicode(
      newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr), freelocale);
  if (!unicode || !IsUtf8(name)) return absl::AsciiStrToLower(name);
  std::string lowered;
  for (auto next = name.begin(); next != name.end();) {
    utf8::unchecked::append(towlower_l(utf8::unchecked::next(next), unicode.get()),
                            std::back_inserter(lowered));
  }
  return lowered;
}

}  // namespace

bool FolderRecord::Entry::IsOf(const std::filesystem::path& file,
                               const std::string& version) const {
  return file == source ||
         (version == source_version && file.filename() == std::filesystem::path(source).filename());
}

absl::StatusOr<FolderRecord> FolderRecord::Read(const std::filesystem::path& folder) {
  FolderRecord record;
  const std::filesystem::path path = folder / kRecordName;
  std::ifstream file(path);
  // The folder may be open only to the daemon.
  if (const int why = errno; !file && access(path.c_str(), F_OK) == 0) {
    errno = why;
    return ErrnoFailure(kOutputFailed, "cannot read", path.native());
  }
  for (std::string line; std::getline(file, line);) {
    if (const std::optional<Entry> entry = ParseRecordLine(line)) record.Put(*entry);
  }
  if (file.bad()) return ErrnoFailure(kOutputFailed, "cannot read", path.native());
  record.file_ = path;
  record.was_there_ = file.is_open();
  return record;
}

const FolderRecord::Entry* FolderRecord::Find(Kind kind, const std::string& target) const {
  const auto found = entries_.find({kind, target});
  return found != entries_.end() ? &found->second : nullptr;
}

std::vector<const FolderRecord::Entry*> FolderRecord::FindAllAt(const std::string& target) const {
  std::vector<const Entry*> found;
  const auto alike = spellings_.find(InLowerCase(target));
  if (alike == spellings_.end()) return found;
  const auto ignores_case = [&] {
    return access((file_.parent_path() / absl::AsciiStrToUpper(kRecordName)).c_str(), F_OK) == 0;
  };
  for (const auto& [kind, spelling] : alike->second) {
    if (spelling == target || ignores_case()) found.push_back(Find(kind, spelling));
  }
  return found;
}

void FolderRecord::Put(const Entry& entry) {
  entries_[{entry.kind, entry.target}] = entry;
  spellings_[InLowerCase(entry.target)].emplace(entry.kind, entry.target);
  if (!writable_) return;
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
