#include "client/cli/folder_copier.h"

#include "base/errors.h"
#include "base/status_macros.h"
#include "client/input.h"
#include "client/staged_file.h"

namespace transcoded::cli {

namespace fs = std::filesystem;

absl::Status CopyWhole(const fs::path& from, const fs::path& to, const Waiter& waiter) {
  ASSIGN_OR_RETURN(Input original, Input::Open(from));
  if (original.status() == nullptr) return Error(kBadInput, "it is not a regular file");
  std::error_code error;
  fs::create_directories(to.parent_path(), error);
  if (error) {
    return Error(kOutputFailed,
                 "cannot make " + to.parent_path().string() + ": " + error.message());
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> copy, StagedFile::Create(to));
  while (true) {
    ASSIGN_OR_RETURN(const std::string bytes, original.Read(waiter));
    if (bytes.empty()) break;
    RETURN_IF_ERROR(copy->Append(bytes));
  }
  RETURN_IF_ERROR(original.CheckUnchanged());
  RETURN_IF_ERROR(copy->FinishCopyOf(*original.status()));
  RETURN_IF_ERROR(copy->Close());
  return copy->Publish();
}

bool HaveSameBytes(const fs::path& one, const fs::path& other, const Waiter& waiter) {
  absl::StatusOr<Input> first = Input::Open(one);
  absl::StatusOr<Input> second = Input::Open(other);
  if (!first.ok() || !second.ok() || second->status() == nullptr || first->size() != second->size())
    return false;
  while (true) {
    const absl::StatusOr<std::string> bytes = first->Read(waiter);
    if (!bytes.ok() || bytes != second->Read(waiter)) return false;
    if (bytes->empty()) return true;
  }
}

}  // namespace transcoded::cli
