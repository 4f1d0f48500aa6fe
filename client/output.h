#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/location.h"
#include "client/waiter.h"

namespace transcoded {

// Takes the files that a server sends. Not thread-safe.
class Output {
 public:
  using IsInput = std::function<bool(const Location&)>;

  // Creates no file, and does not wait for a FIFO's reader. No file that `is_input` holds for is
  // replaced.
  static absl::StatusOr<std::unique_ptr<Output>> Open(const Location& location, IsInput is_input,
                                                      bool live = false);

  // Discards whatever is not published.
  virtual ~Output() = default;

  // The file name to ask the server for. It may be empty.
  const std::string& name() const { return name_; }

  // The real path at which a daemon could write the output itself; empty when there is none.
  const std::filesystem::path& path() const { return path_; }

  // Fails if the output is already known to be unwritable, which spares the work.
  virtual absl::Status CheckWritable() = 0;

  // Before the first Write: fails if a live stream is being written to the output. A live output
  // then keeps others away until it is destroyed.
  virtual absl::Status Claim() { return absl::OkStatus(); }

  // `file_name` is the server's word, and is refused unless it belongs to name().
  virtual absl::Status Write(const std::string& file_name, absl::string_view bytes,
                             const Waiter& waiter) = 0;

  // For a live HLS or DASH output: puts one file in place now, or removes one that has expired.
  virtual absl::Status Complete(const std::string& file_name) { return UnexpectedFile(file_name); }
  virtual absl::Status Remove(const std::string& file_name) { return UnexpectedFile(file_name); }

  // Once all has been written: does whatever may fail short of publishing, and adds the paths at
  // which files will appear.
  virtual absl::Status Stage(std::vector<std::filesystem::path>& /*targets*/) {
    return absl::OkStatus();
  }
  virtual absl::Status Publish() = 0;

  // Instead of Publish. Returns the failure, with a word on what has been kept, if anything.
  virtual absl::Status Abandon(const absl::Status& failure) { return failure; }

 protected:
  Output(std::string name, std::filesystem::path path)
      : name_(std::move(name)), path_(std::move(path)) {}

  static absl::Status UnexpectedFile(const std::string& file_name);

 private:
  std::string name_;
  std::filesystem::path path_;
};

}  // namespace transcoded
