#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/daemon/jobs/file_input.h"

namespace transcoded::jobs {

// A job's inputs other than the main one. A failure names its input. Not thread-safe.
class FurtherInputs {
 public:
  // Opens them all, and receives those that the client sends. `call` must outlive this.
  absl::Status Open(const Services& services, const v1::TranscodeStart& start, Call& call,
                    FileInput::Unranged unranged = FileInput::Unranged::kDownloaded);

  // Each is as FileInput's, for all of them.
  std::vector<int> Descriptors() const;
  absl::Status CheckUnchanged() const;
  // The main input's version, with theirs after it. Empty if any of them is.
  std::string VersionWith(std::string version) const;
  absl::Status AddTo(control::TaskFiles& files) const;

 private:
  std::map<std::string, FileInput> inputs_;
};

}  // namespace transcoded::jobs
