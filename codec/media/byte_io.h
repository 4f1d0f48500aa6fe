#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "codec/media/progress_tracker.h"

namespace transcoded::media {

// Where a task's input comes from. Used by one thread at a time.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Unset for a stream, which can only be read in order.
  virtual std::optional<int64_t> size() const = 0;
  // Text that only a source of the very same bytes has. Empty when there is no telling.
  virtual std::string Identity() const { return ""; }
  // Reads at least one byte, or none at the end. A stream ignores `offset`.
  virtual absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) = 0;
};

// One output file. Used by one thread at a time.
class ByteSink {
 public:
  virtual ~ByteSink() = default;

  virtual bool seekable() const = 0;
  // Writes every byte. A sink that is not seekable ignores `offset`.
  virtual absl::Status Write(int64_t offset, std::span<const uint8_t> bytes) = 0;
  // Reads what has been written to a seekable sink, which must outlive the reader.
  virtual absl::StatusOr<std::unique_ptr<ByteSource>> Reread() = 0;
};

// Where a task's output files go.
class Destination {
 public:
  virtual ~Destination() = default;

  virtual absl::StatusOr<std::unique_ptr<ByteSink>> Create(const std::string& name) = 0;
  // Puts a whole file in place at once, so that a reader sees either the old one or the new.
  virtual absl::Status Replace(const std::string& name, std::span<const uint8_t> bytes) = 0;
  virtual absl::Status Remove(const std::string& name) = 0;
};

// Files that earlier tasks of the job made.
class Folder {
 public:
  virtual ~Folder() = default;

  virtual absl::StatusOr<std::unique_ptr<ByteSource>> Open(const std::string& name) = 0;
  // The names of all that it holds, in no order.
  virtual absl::StatusOr<std::vector<std::string>> List() = 0;
};

// These borrow their descriptor and tracker. A wait on a pipe ends when the task is cancelled.

// A regular file or a pipe.
absl::StatusOr<std::unique_ptr<ByteSource>> SourceOfDescriptor(int fd, ProgressTracker& tracker);
// A folder, or a pipe that takes a single file.
absl::StatusOr<std::unique_ptr<Destination>> DestinationOfDescriptor(int fd,
                                                                     ProgressTracker& tracker);
std::unique_ptr<Folder> FolderOfDescriptor(int fd, ProgressTracker& tracker);

}  // namespace transcoded::media
