#pragma once

#include <string>
#include <vector>

#include "server/common/remote/http_client.h"
#include "server/common/remote/remote_object.h"

namespace transcoded::remote {

// An upload to S3 that no reader sees until it is completed.
struct MultipartUpload {
  std::string file_name;
  int64_t size = 0;
  std::string id;  // Empty until the server has begun it.
  std::vector<std::string> etags;
};

// One PUT, with retries. Returns the ETag. S3 is given a checksum to verify.
absl::StatusOr<std::string> PutSlice(HttpClient& client, const RemoteObject& object,
                                     const FileSlice& slice, const QueryParameters& query,
                                     std::vector<std::string> headers);

// Begins an upload and sends all of `file`. After a failure, `upload` may need aborting.
absl::Status SendParts(HttpClient& client, const RemoteObject& object, const FileSlice& file,
                       int64_t part_bytes, const std::string& content_type,
                       MultipartUpload& upload);

// Either may be repeated, by any machine.
absl::Status CompleteUpload(HttpClient& client, const RemoteObject& object,
                            const MultipartUpload& upload);
absl::Status AbortUpload(HttpClient& client, const RemoteObject& object,
                         const MultipartUpload& upload);

}  // namespace transcoded::remote
