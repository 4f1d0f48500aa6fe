#pragma once

#include "absl/status/statusor.h"
#include "server/common/remote/options.h"

namespace transcoded::remote {

// Whether this build has aws-c-auth, the library with which AWS's own tools find credentials.
bool HasCredentialChain();

// What that library finds, and keeps until shortly before it expires. The key id is empty when no
// role is named and the profiles have nothing. The options must be the same at every call.
// Thread-safe.
absl::StatusOr<S3Credentials> AskCredentialChain(const S3Options& options);

}  // namespace transcoded::remote
