#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "server/common/remote/http_client.h"

namespace transcoded::remote {

// What tells one content of a URL from another.
struct ObjectVersion {
  int64_t size = -1;      // Negative when the server does not say.
  std::string validator;  // Its ETag, or else its Last-Modified. It may be empty.

  bool operator==(const ObjectVersion&) const = default;
};

struct OpenedObject {
  ObjectVersion version;
  bool has_ranges = false;
};

// Takes a download's bytes in order. Each attempt begins at offset zero again. `size` is the whole
// object's, or negative.
using DownloadSink =
    std::function<absl::Status(int64_t offset, absl::string_view bytes, int64_t size)>;

// Asks for the first byte, since a presigned URL allows no HEAD. A server without ranges answers
// with the whole object, which goes to `sink`. So does any server, without `want_ranges`.
absl::StatusOr<OpenedObject> OpenOrDownload(HttpClient& client, const UrlParts& url,
                                            bool want_ranges, const DownloadSink& sink);

// Goes on from where a connection was cut. Fails with BAD_INPUT if the object is not `version`.
absl::StatusOr<std::string> DownloadRange(HttpClient& client, const UrlParts& url,
                                          const ObjectVersion& version, int64_t offset,
                                          int64_t length);

}  // namespace transcoded::remote
