#include "client/staged_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <span>

#include "base/publication.h"
#include "base/status_macros.h"
#include "client/failures.h"
#include "client/write_all.h"

namespace transcoded {

StagedFiles::~StagedFiles() {
  open_file_.Reset();
  std::error_code ignored;
  if (!hidden_.empty()) std::filesystem::remove_all(hidden_, ignored);
}

absl::Status StagedFiles::Append(const std::string& name, absl::string_view bytes) {
  if (name != open_name_) RETURN_IF_ERROR(Open(name));
  return WriteAll(open_file_.get(), bytes) ? absl::OkStatus() : Failure(name);
}

absl::Status StagedFiles::Open(const std::string& name) {
  RETURN_IF_ERROR(Close());
  if (hidden_.empty()) {
    std::string hidden = folder_ / ".transcode-XXXXXX";
    if (mkdtemp(hidden.data()) == nullptr) return Failure(name);
    hidden_ = hidden;
  }
  open_file_.Reset(open((hidden_ / name).c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
  if (!open_file_.valid()) return Failure(name);
  open_name_ = name;
  names_.push_back(name);
  return absl::OkStatus();
}

// NFS reports a full disk only on closing.
absl::Status StagedFiles::Close() {
  if (open_file_.valid() && close(open_file_.Release()) != 0) return Failure(open_name_);
  open_name_.clear();
  return absl::OkStatus();
}

absl::Status StagedFiles::Stage(std::vector<std::filesystem::path>& targets) {
  for (const std::string& name : names_) targets.push_back(folder_ / name);
  RETURN_IF_ERROR(Close());
  return PrepareFrom(0);
}

absl::Status StagedFiles::Publish() {
  if (names_.empty()) return absl::OkStatus();
  const UniqueFd staged(open(hidden_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const UniqueFd folder(open(folder_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!staged.valid() || !folder.valid()) return Failure(names_.back());
  return PublishOutput(staged.get(), folder.get(), std::vector(names_),
                       [this] { return MoveFrom(0); });
}

absl::Status StagedFiles::Publish(const std::string& name) {
  if (names_.empty() || names_.back() != name) {
    return Error(kInternal, "the server completed a file that it was not sending: " + name);
  }
  RETURN_IF_ERROR(Close());
  RETURN_IF_ERROR(PrepareFrom(names_.size() - 1));
  return MoveFrom(names_.size() - 1);
}

absl::Status StagedFiles::PrepareFrom(size_t first) const {
  for (const std::string& name : std::span(names_).subspan(first)) {
    struct stat old{};
    if (stat((folder_ / name).c_str(), &old) != 0) continue;
    if (!S_ISREG(old.st_mode)) {
      return Error(kOutputFailed, "the output " + name + " exists and is not a regular file");
    }
    // A file system without permissions refuses the change, which loses nothing.
    chmod((hidden_ / name).c_str(), old.st_mode & 0777);
  }
  return absl::OkStatus();
}

absl::Status StagedFiles::MoveFrom(size_t first) {
  for (const std::string& name : std::span(names_).subspan(first)) {
    if (std::rename((hidden_ / name).c_str(), (folder_ / name).c_str()) != 0) return Failure(name);
  }
  names_.resize(first);
  return absl::OkStatus();
}

absl::Status StagedFiles::Failure(const std::string& name) const {
  const Reason reason = errno == ENOSPC || errno == EDQUOT ? kDiskFull : kOutputFailed;
  return ErrnoFailure(reason, "cannot write", (folder_ / name).native());
}

}  // namespace transcoded
