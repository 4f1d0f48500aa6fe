#include "client/input.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>

#include "base/file_version.h"
#include "base/status_macros.h"
#include "client/failures.h"

namespace transcoded {
namespace {

constexpr int64_t kFileChunkBytes = 1 << 20;
constexpr int64_t kPipeChunkBytes = 64 << 10;

}  // namespace

absl::StatusOr<Input> Input::Open(const Location& location) {
  Input input;
  const auto* path = std::get_if<std::filesystem::path>(&location);
  input.label_ = path ? path->string() : "the input";
  input.fd_.Reset(path ? open(path->c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                       : fcntl(std::get<Descriptor>(location).fd, F_DUPFD_CLOEXEC, 0));
  if (!input.fd_.valid() || fstat(input.fd_.get(), &input.status_) != 0) {
    return ErrnoFailure(kInputNotFound, "cannot read", input.label_);
  }
  if (S_ISDIR(input.status_.st_mode)) {
    return Error(kInputNotFound, absl::StrCat(input.label_, " is a folder, not a file"));
  }
  if (path && S_ISREG(input.status_.st_mode)) {
    std::error_code unnamed;  // Such as a deleted file under /dev/fd, which is then sent as bytes.
    input.path_ = std::filesystem::canonical(*path, unnamed);
  }
  return input;
}

bool Input::IsAt(const Location& output) const {
  // A socket or a device has two separate directions.
  if (!S_ISREG(status_.st_mode) && !S_ISFIFO(status_.st_mode)) return false;
  struct stat other{};
  const auto* path = std::get_if<std::filesystem::path>(&output);
  const int result =
      path ? stat(path->c_str(), &other) : fstat(std::get<Descriptor>(output).fd, &other);
  return result == 0 && other.st_dev == status_.st_dev && other.st_ino == status_.st_ino;
}

bool Input::IsUnnamedIn(const std::filesystem::path& folder) const {
  if (!path_.empty() || !S_ISREG(status_.st_mode)) return false;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (IsAt(entry->path())) return true;
  }
  return false;
}

absl::Status Input::CheckUnchanged() const { return CheckFileUnchanged(fd_.get(), status_, path_); }

absl::StatusOr<std::string> Input::Read(const Waiter& waiter) {
  std::string bytes(std::clamp(size(), kPipeChunkBytes, kFileChunkBytes), '\0');
  while (true) {
    RETURN_IF_ERROR(waiter.WaitFor(fd_.get(), POLLIN));
    const ssize_t count = read(fd_.get(), bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.resize(count);
      return bytes;
    }
    if (errno != EINTR && errno != EAGAIN) return ErrnoFailure(kBadInput, "cannot read", label_);
  }
}

}  // namespace transcoded
