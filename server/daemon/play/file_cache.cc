#include "server/daemon/play/file_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/storage/files.h"

namespace transcoded::play {
namespace {

constexpr std::chrono::milliseconds kInterruptionCheck(100);

// Small files count for a block each, which also bounds the number of entries.
absl::StatusOr<int64_t> BytesIn(const storage::Workspace& workspace, const std::string& name) {
  constexpr int64_t kBlock = 4096;
  const UniqueFd folder = storage::OpenFolder(workspace.fd(), name);
  if (!folder.valid()) return SystemError(kInternal, "cannot read the cache");
  ASSIGN_OR_RETURN(const std::vector<std::string> files, storage::ListFolder(folder.get()));
  int64_t bytes = kBlock;
  for (const std::string& file : files) {
    struct stat info{};
    if (fstatat(folder.get(), file.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0)
      return SystemError(kInternal, "cannot read the cache");
    bytes += std::max<int64_t>(info.st_size, kBlock);
  }
  return bytes;
}

void Discard(const storage::Workspace& workspace, const std::string& folder) {
  if (folder.empty()) return;
  if (const absl::Status status = workspace.Remove(folder); !status.ok())
    Log(LogLevel::kWarning, status.message());
}

}  // namespace

absl::StatusOr<UniqueFd> FileCache::Open(const std::string& key, const std::string& name,
                                         const Make& make, const Interruption& interruption) {
  MutexLock lock(mutex_);
  while (being_made_.contains(key)) {
    const auto waiter = awaited_.insert(key);
    made_.wait_for(lock, kInterruptionCheck);
    // It may ask IsAwaited, and must not count itself.
    awaited_.erase(waiter);
    lock.Unlock();
    const absl::Status status = interruption();
    lock.Lock();
    RETURN_IF_ERROR(status);
  }
  if (!by_key_.contains(key)) RETURN_IF_ERROR(MakeAndKeep(key, make, lock));
  const auto entry = by_key_.at(key);
  entries_.splice(entries_.begin(), entries_, entry);
  UniqueFd file(openat(workspace_->fd(), absl::StrCat(entry->folder, "/", name).c_str(),
                       O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  if (file.valid()) return file;
  return errno == ENOENT ? Error(kNoSuchPath, "the presentation has no such file")
                         : SystemError(kInternal, "cannot read the cache");
}

absl::Status FileCache::Prepare(const std::string& key, const Make& make) {
  MutexLock lock(mutex_);
  if (by_key_.contains(key) || being_made_.contains(key)) return absl::OkStatus();
  return MakeAndKeep(key, make, lock);
}

bool FileCache::Has(const std::string& key) const {
  const MutexLock lock(mutex_);
  return by_key_.contains(key) || being_made_.contains(key);
}

bool FileCache::IsAwaited(const std::string& key) const {
  const MutexLock lock(mutex_);
  return awaited_.contains(key);
}

absl::Status FileCache::MakeAndKeep(const std::string& key, const Make& make, MutexLock& lock) {
  if (!workspace_) {
    ASSIGN_OR_RETURN(workspace_, storage::Workspace::Temporary(state_, nullptr));
  }
  const storage::Workspace& workspace = *workspace_;
  being_made_.insert(key);
  lock.unlock();
  std::string folder;
  absl::Status status = make([&] {
    Discard(workspace, std::exchange(folder, state_.NewName()));
    return workspace.MakeFolder(folder);
  });
  const absl::StatusOr<int64_t> bytes = status.ok() ? BytesIn(workspace, folder) : status;
  lock.lock();
  being_made_.erase(key);
  made_.notify_all();
  status = bytes.ok() ? Keep({key, folder, *bytes}) : bytes.status();
  if (!status.ok()) Discard(workspace, folder);
  return status;
}

// One entry is kept even if it is larger than the cache, since somebody is waiting for it.
absl::Status FileCache::Keep(Entry entry) {
  while (true) {
    const int64_t bytes = space_.bytes() + entry.bytes;
    if (bytes <= most_bytes_ || entries_.empty()) {
      const absl::Status taken = space_.Resize(bytes);
      if (taken.ok()) break;
      if (entries_.empty()) return taken;
    }
    const Entry& oldest = entries_.back();
    Discard(*workspace_, oldest.folder);
    RETURN_IF_ERROR(space_.Resize(space_.bytes() - oldest.bytes));
    by_key_.erase(oldest.key);
    entries_.pop_back();
  }
  entries_.push_front(std::move(entry));
  by_key_[entries_.front().key] = entries_.begin();
  return absl::OkStatus();
}

}  // namespace transcoded::play
