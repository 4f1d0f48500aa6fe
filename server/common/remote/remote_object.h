#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/common/remote/options.h"
#include "server/common/remote/s3.h"

namespace transcoded::remote {

// The name that a URL's path ends in, with its escapes undone. It may be empty.
std::string FileNameOf(const UrlParts& url);

// A file on another server, named by an http, https or s3 URL. Its const methods are thread-safe.
class RemoteObject {
 public:
  // Contacts nothing, but checks the host. `options` must outlive the object.
  static absl::StatusOr<RemoteObject> Parse(const RemoteOptions& options, absl::string_view text);

  // Fit for logs and errors.
  std::string label() const { return RedactUrl(url_.Origin() + url_.path); }
  std::string name() const { return FileNameOf(url_); }

  bool is_s3() const { return url_.scheme == "s3"; }
  bool has_password() const { return !url_.user_info.empty(); }
  // Whether the URL carries a signature, and so is good for this one object only.
  bool is_presigned() const;
  const std::string& query() const { return url_.query; }

  // The file of that name in the same folder, which may be this one.
  RemoteObject Sibling(const std::string& file_name) const;

  // Sees through signatures, and through the two ways to name an object in S3.
  bool IsSameAs(const RemoteObject& other) const { return Identity() == other.Identity(); }

  // Equal exactly when IsSameAs is true.
  std::string Identity() const;

  // Where to send a request. Only S3 takes `query`, and is signed, with `headers`, for `lifetime`.
  absl::StatusOr<UrlParts> UrlFor(absl::string_view method, QueryParameters query = {},
                                  const std::vector<std::string>& headers = {},
                                  absl::Duration lifetime = absl::Hours(1)) const;

 private:
  RemoteObject(const RemoteOptions& options, UrlParts url)
      : options_(&options), url_(std::move(url)) {}

  absl::StatusOr<UrlParts> UnsignedUrl() const;

  const RemoteOptions* options_;
  UrlParts url_;
};

}  // namespace transcoded::remote
