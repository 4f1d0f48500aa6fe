#pragma once

#include <openssl/ssl.h>

#include <memory>

#include "absl/status/statusor.h"
#include "server/daemon/access/options.h"

namespace transcoded::http {

// Null without TLS. A client's certificate is asked for but not required, because probes and
// viewers have none.
absl::StatusOr<std::shared_ptr<SSL_CTX>> MakeTlsContext(const access::AccessOptions& access);

}  // namespace transcoded::http
