#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "server/daemon/http/connection.h"
#include "server/daemon/http/message.h"

namespace transcoded::http {

// Reads a request's body to its end. With no `size`, it is chunked. Older versions of httplib take
// a chunk that is longer than it claims for the end of the body.
absl::Status ReadBody(Connection& connection, std::optional<int64_t> size, const BodySink& sink);

}  // namespace transcoded::http
