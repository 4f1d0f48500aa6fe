#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"

namespace transcoded::storage {

struct SpoolLimits {
  int64_t quota_bytes = int64_t{1} << 40;
  int64_t min_free_bytes = 256 << 20;
};

// The daemon's own folder, locked against a second daemon. Thread-safe.
//
//   spool/    uploads, and outputs on their way to a client
//   staging/  a link to each hidden folder that holds unfinished output under a media root
class StateDir {
 public:
  // Makes the folder if need be, and removes what a crash left.
  static absl::StatusOr<std::unique_ptr<StateDir>> Open(const std::filesystem::path& path,
                                                        SpoolLimits limits);

  int spool() const { return spool_.get(); }
  int staging() const { return staging_.get(); }
  int64_t spooled_bytes() const { return spooled_bytes_; }

  // A hidden name that no other call, in this daemon or another, is given.
  std::string NewName();

 private:
  friend class SpoolSpace;

  void Sweep() const;

  UniqueFd lock_;
  UniqueFd spool_;
  UniqueFd staging_;
  SpoolLimits limits_;
  std::string name_prefix_;
  std::atomic<uint64_t> names_ = 0;
  std::atomic<int64_t> spooled_bytes_ = 0;
};

// A part of the spool's quota, given back by the destructor. Not thread-safe.
class SpoolSpace {
 public:
  explicit SpoolSpace(StateDir& state) : state_(state) {}
  SpoolSpace(const SpoolSpace&) = delete;
  SpoolSpace& operator=(const SpoolSpace&) = delete;
  ~SpoolSpace() { state_.spooled_bytes_ -= bytes_; }

  // Fails with DISK_FULL when growing would pass the quota or leave the disk nearly full.
  absl::Status Resize(int64_t bytes);

  int64_t bytes() const { return bytes_; }

 private:
  StateDir& state_;
  int64_t bytes_ = 0;
};

// An upload in the spool. The file has no name, so it cannot outlive the daemon. Not thread-safe.
class Upload {
 public:
  explicit Upload(StateDir& state) : state_(state), space_(state) {}

  absl::Status Append(absl::string_view bytes);

  // Invalid until the first Append.
  int fd() const { return file_.get(); }
  int64_t size() const { return space_.bytes(); }

 private:
  StateDir& state_;
  SpoolSpace space_;
  UniqueFd file_;
};

}  // namespace transcoded::storage
