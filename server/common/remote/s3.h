#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/common/remote/options.h"

namespace transcoded::remote {

using QueryParameters = std::map<std::string, std::string>;

// Where an object lies, unsigned. `key` is not escaped.
absl::StatusOr<UrlParts> S3ObjectUrl(const S3Options& options, absl::string_view bucket,
                                     absl::string_view key);

// Gives `object` a query that lets its bearer make one kind of request, by AWS Signature Version 4.
//
// Every S3 request is signed this way. libcurl cannot presign, and 7.88 signs headers without
// sorting or completing the query, which multipart uploads need.
struct Presigner {
  // `headers`, as "Name: value", are signed too. Amazon refuses a Content-MD5 that is not.
  absl::StatusOr<UrlParts> Sign(absl::string_view method, UrlParts object, QueryParameters query,
                                const std::vector<std::string>& headers = {}) const;

  S3Credentials credentials;
  std::string region;
  absl::Time now;
  absl::Duration lifetime;
};

}  // namespace transcoded::remote
