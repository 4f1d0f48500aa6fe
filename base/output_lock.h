#pragma once

#include <fcntl.h>

#include <chrono>
#include <random>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "base/errors.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "base/unique_fd.h"

namespace transcoded {

// Keeps an output to one writer among all the daemons and clients of a machine. It is a lock on two
// bytes of the output's folder, chosen by the output's name, so it needs no file of its own and
// ends with its process. Where the folder cannot be read or locked, it keeps nobody out.
class OutputLock {
 public:
  OutputLock() = default;

  // For as long as a live stream is written.
  static absl::StatusOr<OutputLock> ForStream(int folder, const std::string& name) {
    absl::StatusOr<OutputLock> lock = ForPublishing(folder, name);
    if (lock.ok()) lock->Set(F_RDLCK, kStreaming);
    return lock;
  }

  // While finished files are put in place. Others who do the same wait their turn.
  static absl::StatusOr<OutputLock> ForPublishing(int folder, const std::string& name) {
    constexpr std::chrono::seconds kPatience(30);
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    // A folder takes only shared locks. So each taker locks, looks for others, and steps back if it
    // sees one.
    for (OutputLock lock(folder, name);;) {
      lock.Set(F_RDLCK, kPublishing);
      if (!lock.IsHeldByAnother(kPublishing)) return lock;
      lock.Set(F_UNLCK, kPublishing);
      if (lock.IsHeldByAnother(kStreaming) || std::chrono::steady_clock::now() > deadline) {
        return Busy(name);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1 + std::random_device()() % 20));
    }
  }

  // Spares the work of a job that could not publish.
  static absl::Status CheckNotStreamedTo(int folder, const std::string& name) {
    for (size_t dash = 0; (dash = name.find('-', dash + 1)) != std::string::npos;) {
      const std::string playlist = name.substr(0, dash) + ".m3u8";
      if (CouldBeSegmentOf(name, playlist)) RETURN_IF_ERROR(CheckNotStreamedTo(folder, playlist));
    }
    return OutputLock(folder, name).IsHeldByAnother(kStreaming) ? Busy(name) : absl::OkStatus();
  }

 private:
  static constexpr int kPublishing = 0;
  static constexpr int kStreaming = 1;

  OutputLock(int folder, const std::string& name)
      : folder_(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
        // A playlist and its manifest are one output.
        offset_(2 * off_t{NameHash(NamesPackage(name) ? MemberPrefix(name) : name)}) {}

  static absl::Status Busy(const std::string& name) {
    return Error(kOutputBusy, "another job or channel is writing " + name);
  }

  struct flock Range(short type, int byte) const {
    struct flock range{};
    range.l_type = type;
    range.l_start = offset_ + byte;
    range.l_len = 1;
    return range;
  }

  void Set(short type, int byte) const {
    const struct flock range = Range(type, byte);
    fcntl(folder_.get(), F_OFD_SETLK, &range);
  }

  bool IsHeldByAnother(int byte) const {
    struct flock range = Range(F_WRLCK, byte);
    return fcntl(folder_.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
  }

  UniqueFd folder_;
  off_t offset_ = 0;
};

}  // namespace transcoded
