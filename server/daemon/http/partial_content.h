#pragma once

#include "server/daemon/http/message.h"

namespace transcoded::http {

// Narrows a GET's 200 to what its If-None-Match, Range and If-Range ask for: a 304, 206 or 416.
void ApplyConditions(const Request& request, Response& response);

}  // namespace transcoded::http
