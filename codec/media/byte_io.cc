#include "codec/media/byte_io.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "base/unique_fd.h"

namespace transcoded::media {
namespace {

constexpr int kCancelCheckMilliseconds = 50;

absl::Status WriteError() { return SystemError(kOutputFailed, "cannot write the output"); }

bool ShouldRetry() { return errno == EINTR || errno == EAGAIN; }

absl::Status WaitForPipe(int fd, short events, ProgressTracker& tracker) {
  const ProgressTracker::Doing waiting(tracker, ProgressTracker::Activity::kWaitingForPeer);
  for (;;) {
    RETURN_IF_ERROR(tracker.Step());
    pollfd entry{fd, events, 0};
    const int ready = poll(&entry, 1, kCancelCheckMilliseconds);
    if (ready > 0) return absl::OkStatus();
    if (ready < 0 && errno != EINTR) return SystemError(kInternal, "waiting for a pipe");
  }
}

absl::Status MakeNonBlocking(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  if (flags >= 0 && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0) return absl::OkStatus();
  return SystemError(kInternal, "setting up a pipe");
}

class DescriptorSource final : public ByteSource {
 public:
  DescriptorSource(int fd, std::optional<int64_t> size, ProgressTracker& tracker)
      : fd_(fd), size_(size), tracker_(tracker) {}
  DescriptorSource(UniqueFd file, int64_t size, ProgressTracker& tracker)
      : fd_(file.get()), owned_(std::move(file)), size_(size), tracker_(tracker) {}

  std::optional<int64_t> size() const override { return size_; }

  std::string Identity() const override {
    struct stat file{};
    if (!size_ || fstat(fd_, &file) != 0) return "";
    return absl::StrCat(file.st_dev, " ", file.st_ino, " ", file.st_size, " ", file.st_ctim.tv_sec,
                        " ", file.st_ctim.tv_nsec);
  }

  absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) override {
    for (;;) {
      RETURN_IF_ERROR(size_ ? tracker_.Step() : WaitForPipe(fd_, POLLIN, tracker_));
      const ssize_t count = size_ ? pread(fd_, buffer.data(), buffer.size(), offset)
                                  : read(fd_, buffer.data(), buffer.size());
      if (count >= 0) return static_cast<size_t>(count);
      if (!ShouldRetry()) return SystemError(kBadInput, "cannot read the input");
    }
  }

 private:
  int fd_;
  UniqueFd owned_;
  std::optional<int64_t> size_;
  ProgressTracker& tracker_;
};

class DescriptorSink final : public ByteSink {
 public:
  DescriptorSink(UniqueFd fd, bool seekable, ProgressTracker& tracker)
      : fd_(std::move(fd)), seekable_(seekable), tracker_(tracker) {}

  bool seekable() const override { return seekable_; }

  absl::Status Write(int64_t offset, std::span<const uint8_t> bytes) override {
    while (!bytes.empty()) {
      RETURN_IF_ERROR(seekable_ ? tracker_.Step() : WaitForPipe(fd_.get(), POLLOUT, tracker_));
      const ssize_t count = seekable_ ? pwrite(fd_.get(), bytes.data(), bytes.size(), offset)
                                      : write(fd_.get(), bytes.data(), bytes.size());
      if (count < 0 && ShouldRetry()) continue;
      if (count < 0) return WriteError();
      bytes = bytes.subspan(count);
      offset += count;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<ByteSource>> Reread() override {
    return SourceOfDescriptor(fd_.get(), tracker_);
  }

 private:
  UniqueFd fd_;
  bool seekable_;
  ProgressTracker& tracker_;
};

class DescriptorDestination final : public Destination {
 public:
  DescriptorDestination(int fd, bool is_folder, ProgressTracker& tracker)
      : fd_(fd), is_folder_(is_folder), tracker_(tracker) {}

  absl::StatusOr<std::unique_ptr<ByteSink>> Create(const std::string& name) override {
    constexpr int kFlags = O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC;
    UniqueFd file(is_folder_ ? openat(fd_, name.c_str(), kFlags, 0666)
                             : fcntl(fd_, F_DUPFD_CLOEXEC, 0));
    if (!file.valid()) return WriteError();
    return std::make_unique<DescriptorSink>(std::move(file), is_folder_, tracker_);
  }

  absl::Status Replace(const std::string& name, std::span<const uint8_t> bytes) override {
    const std::string draft = "." + name + ".new";
    ASSIGN_OR_RETURN(const std::unique_ptr<ByteSink> file, Create(draft));
    absl::Status status = file->Write(0, bytes);
    if (status.ok() && renameat(fd_, draft.c_str(), fd_, name.c_str()) != 0) status = WriteError();
    if (!status.ok()) status.Update(Remove(draft));
    return status;
  }

  absl::Status Remove(const std::string& name) override {
    return unlinkat(fd_, name.c_str(), 0) == 0 || errno == ENOENT ? absl::OkStatus() : WriteError();
  }

 private:
  int fd_;
  bool is_folder_;
  ProgressTracker& tracker_;
};

class DescriptorFolder final : public Folder {
 public:
  DescriptorFolder(int fd, ProgressTracker& tracker) : fd_(fd), tracker_(tracker) {}

  absl::StatusOr<std::unique_ptr<ByteSource>> Open(const std::string& name) override {
    UniqueFd file(openat(fd_, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat status{};
    if (!file.valid() || fstat(file.get(), &status) != 0) {
      return SystemError(kOutputFailed, "cannot read a temporary file of the job");
    }
    return std::make_unique<DescriptorSource>(std::move(file), status.st_size, tracker_);
  }

  absl::StatusOr<std::vector<std::string>> List() override {
    dirent** entries = nullptr;
    const int count = scandirat(fd_, ".", &entries, nullptr, nullptr);
    if (count < 0) return SystemError(kOutputFailed, "cannot list the output's folder");
    std::vector<std::string> names;
    for (dirent* entry : std::span(entries, count)) {
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      std::free(entry);
    }
    std::free(static_cast<void*>(entries));
    return names;
  }

 private:
  int fd_;
  ProgressTracker& tracker_;
};

}  // namespace

std::unique_ptr<Folder> FolderOfDescriptor(int fd, ProgressTracker& tracker) {
  return std::make_unique<DescriptorFolder>(fd, tracker);
}

absl::StatusOr<std::unique_ptr<ByteSource>> SourceOfDescriptor(int fd, ProgressTracker& tracker) {
  struct stat status{};
  if (fstat(fd, &status) != 0) return SystemError(kInternal, "examining the input");
  if (S_ISREG(status.st_mode))
    return std::make_unique<DescriptorSource>(fd, status.st_size, tracker);
  RETURN_IF_ERROR(MakeNonBlocking(fd));
  return std::make_unique<DescriptorSource>(fd, std::nullopt, tracker);
}

absl::StatusOr<std::unique_ptr<Destination>> DestinationOfDescriptor(int fd,
                                                                     ProgressTracker& tracker) {
  struct stat status{};
  if (fstat(fd, &status) != 0) return SystemError(kInternal, "examining the output");
  const bool is_folder = S_ISDIR(status.st_mode);
  if (!is_folder) RETURN_IF_ERROR(MakeNonBlocking(fd));
  return std::make_unique<DescriptorDestination>(fd, is_folder, tracker);
}

}  // namespace transcoded::media
