#pragma once

#include <string>

#include "absl/status/status.h"
#include "server/daemon/http/message.h"

namespace transcoded::http {

// {"error": {"code": ..., "reason": ..., "message": ...}} on one line, with its line break.
std::string ErrorJson(const absl::Status& failure);

// That JSON, under the HTTP status that suits the failure's reason, or under `http_status`.
Response ErrorResponse(const absl::Status& failure);
Response ErrorResponse(const absl::Status& failure, int http_status);

}  // namespace transcoded::http
