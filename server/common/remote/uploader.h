#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "server/common/remote/multipart.h"

namespace transcoded::remote {

// Puts a job's files in the folder of its output URL, a few at a time. Playlists and manifests wait
// for the files before them, and the last file waits for all. Not thread-safe.
class ObjectUploader {
 public:
  // Called on several threads at once.
  using OpenFile = std::function<absl::StatusOr<UniqueFd>(const std::string& name)>;

  // `options` must outlive it.
  ObjectUploader(const RemoteOptions& options, RemoteObject target, Interrupt interrupt)
      : options_(options),
        target_(std::move(target)),
        client_(options.network, std::move(interrupt)) {}

  // Each file appears whole. After a failure, those that had appeared stay.
  absl::Status Upload(const std::vector<std::string>& names, const OpenFile& open);

  // For S3, the same in two steps. Stage sends every byte but makes nothing appear, and returns
  // ASCII text with no secret in it. Given that, any machine may complete or abort, and may do so
  // again.
  absl::StatusOr<std::string> Stage(const std::vector<std::string>& names, const OpenFile& open);
  absl::Status Complete(absl::string_view staged);
  absl::Status Abort(absl::string_view staged) const;

 private:
  using FileWork = std::function<absl::Status(HttpClient&, const RemoteObject&, size_t index)>;

  absl::Status InOrder(const std::vector<std::string>& names, const FileWork& work);
  absl::Status UploadFile(HttpClient& client, const RemoteObject& object,
                          const FileSlice& file) const;
  absl::Status AbortAll(const std::vector<MultipartUpload>& uploads) const;

  const RemoteOptions& options_;
  const RemoteObject target_;
  HttpClient client_;
};

}  // namespace transcoded::remote
