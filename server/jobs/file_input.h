#pragma once

#include <string>
#include <vector>

#include "server/jobs/call.h"
#include "server/jobs/services.h"
#include "server/storage/state_dir.h"

namespace transcoded {

// A whole input: a file under a media root, or an upload. Not thread-safe.
class FileInput {
 public:
  explicit FileInput(const Services& services) : services_(services), upload_(services.state) {}

  absl::Status Open(const std::string& path);

  // Spools `first`, and then the rest of what the client sends.
  absl::Status Receive(Call& call, absl::string_view first = {});

  int fd() const { return file_.valid() ? file_.get() : upload_.fd(); }

  // A copy of the descriptor, as the first of an attempt's.
  absl::StatusOr<std::vector<UniqueFd>> Share() const;

 private:
  absl::Status Append(absl::string_view bytes);

  const Services& services_;
  Upload upload_;
  UniqueFd file_;
};

}  // namespace transcoded
