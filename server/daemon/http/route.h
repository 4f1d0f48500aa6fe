#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/http/message.h"

namespace transcoded::http {

// Who may use a route.
enum class Audience {
  // Anyone, even when the server is full.
  kProbe,
  // Anyone, by any host name, and a script of any origin. The handler checks the URL itself.
  kPublic,
  // Any client. A link on another site may lead here, and refusals are plain text.
  kViewer,
  // Any client, or only an admin, and never on behalf of another site.
  kClient,
  kAdmin,
};

struct Route {
  // Called on many threads at once. A failure is answered by ErrorResponse.
  using Handler = std::function<absl::StatusOr<Response>(const Request&)>;

  // GET takes HEAD too.
  std::string method;
  // It may have one `{name}`, which matches text with no slash, or end in `*`, which matches any.
  // Of the paths that match a request, the one with the most literal text is chosen.
  std::string path;
  Audience audience = Audience::kAdmin;
  Handler handler;
};

}  // namespace transcoded::http
