#pragma once

#include <vector>

#include "server/daemon/rest/endpoint.h"

namespace transcoded::rest {

// Answers with the OpenAPI 3.0 document of these endpoints, which it makes when it is first asked.
http::Route::Handler OpenApiHandler(std::vector<Endpoint> endpoints);

}  // namespace transcoded::rest
