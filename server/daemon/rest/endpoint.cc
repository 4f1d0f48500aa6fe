#include "server/daemon/rest/endpoint.h"

#include "base/errors.h"
#include "server/daemon/rest/query.h"

namespace transcoded::rest {

std::string PathFieldOf(const std::string& path) {
  const size_t open = path.find('{');
  return open == std::string::npos ? "" : path.substr(open + 1, path.find('}') - open - 1);
}

absl::Status ReadRequest(const http::Request& request, const std::string& path_field,
                         google::protobuf::Message& message) {
  if (request.method != "POST") {
    for (const auto& [name, text] : request.query) {
      RETURN_IF_ERROR(SetParameter(name, text, message));
    }
  } else if (request.query.empty()) {
    RETURN_IF_ERROR(ReadJsonBody(request, message));
  } else {
    return Error(kInvalidSpec, "this path takes a JSON body, and no parameters");
  }
  if (path_field.empty()) return absl::OkStatus();
  return SetParameter(path_field, request.argument, message);
}

absl::StatusOr<std::shared_ptr<void>> OpenCall(jobs::CallThreads& threads, calls::Kind kind) {
  if (kind == calls::Kind::kInstant) return nullptr;
  return kind == calls::Kind::kUrgent ? threads.EnterUrgent() : threads.Enter(nullptr);
}

}  // namespace transcoded::rest
