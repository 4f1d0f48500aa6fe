#pragma once

#include "absl/status/statusor.h"
#include "server/common/remote/options.h"

namespace transcoded::remote {

// The credentials to sign with now: fixed keys if there are any, or else what AWS's library finds.
// It may wait a few seconds for a service. Thread-safe.
absl::StatusOr<S3Credentials> CurrentCredentials(const S3Options& options);

}  // namespace transcoded::remote
