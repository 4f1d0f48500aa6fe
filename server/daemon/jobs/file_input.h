#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "server/common/control/task_files.h"
#include "server/common/remote/download.h"
#include "server/common/remote/range_reader.h"
#include "server/common/remote/remote_object.h"
#include "server/daemon/jobs/call.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/storage/state_dir.h"

namespace transcoded::jobs {

// Whether the input is named by a path or a URL, so that no bytes follow.
inline bool NamesInput(const v1::TranscodeStart& start) {
  return !start.input_path().empty() || !start.input_url().empty();
}

// Signs the input's URL anew, for a worker that has outlasted the credentials. `services` and
// `call` must outlive the result.
remote::RenewUrl UrlRenewer(const Services& services, const Call& call, std::string input_url);

// Text that changes when an open file is written to. Empty when there is no telling.
std::string VersionOfFile(int fd);

// A whole input: a file under a media root or on another server, or an upload. Not thread-safe.
class FileInput {
 public:
  // What becomes of a remote file that cannot be read by ranges.
  enum class Unranged { kDownloaded, kRefused };

  explicit FileInput(const Services& services, Unranged unranged = Unranged::kDownloaded)
      : services_(services), unranged_(unranged) {}

  // Opens the path or the URL. `call` must outlive this.
  absl::Status Open(const v1::TranscodeStart& start, const Call& call) {
    return Open(start.input_path(), start.input_url(), call);
  }
  absl::Status Open(const std::string& path, const std::string& url, const Call& call);

  // Spools `first`, and then the rest of what the client sends.
  absl::Status Receive(Call& call, absl::string_view first = {});
  // Spools just so many of the next bytes.
  absl::Status ReceiveExactly(Call& call, int64_t size);

  // Fails if it is a file under a media root that has been written to or replaced since it was
  // opened. A remote input is checked with every range that is read.
  absl::Status CheckUnchanged() const;

  // Negative for a file that stays on its server.
  int fd() const { return upload_ ? upload_->fd() : file_.get(); }

  // Zero when it is not known.
  int64_t size() const;
  // As it was opened. Null unless it is a file under a media root.
  const struct stat* status() const { return file_.valid() ? &as_opened_ : nullptr; }

  // Text that changes when the content does. Empty when there is no telling.
  std::string Version() const;

  // For an attempt: a copy of the file's descriptor, or a link to the remote file. Only the main
  // input's URL can be signed anew while the attempt runs.
  absl::StatusOr<UniqueFd> Descriptor(bool is_main) const;
  // An attempt's descriptors, with only this as its main input so far.
  absl::StatusOr<control::TaskFiles> ForTask() const;

 private:
  absl::Status OpenRemote();
  absl::Status CheckSpoolable(int64_t size) const;
  absl::Status Append(absl::string_view bytes);

  const Services& services_;
  Unranged unranged_;
  UniqueFd file_;
  std::string path_;
  struct stat as_opened_{};
  std::optional<storage::Upload> upload_;
  std::optional<remote::RemoteObject> remote_;
  remote::ObjectVersion remote_version_;
  remote::Interrupt interrupt_;  // Set with remote_.
};

}  // namespace transcoded::jobs
