#pragma once

#include <google/protobuf/message.h>

#include <memory>
#include <string>

#include "base/status_macros.h"
#include "server/daemon/calls/unary.h"
#include "server/daemon/http/route.h"
#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/rest/json.h"

namespace transcoded::rest {

// A route, and what the OpenAPI document needs to know of it.
struct Endpoint {
  enum class Form {
    kUnary,      // A POST's request is its body, and any other's is its query.
    kLines,      // The same, but the response is a message on each line.
    kProbe,      // The body is media.
    kTranscode,  // The body and the response are media.
  };

  http::Route route;
  // That of the RPC which it stands for. A `{name}` in the path is one of its fields.
  const google::protobuf::Descriptor* request = nullptr;
  Form form = Form::kUnary;
};

// The field that the `{name}` in a route's path stands for. Empty when it has none.
std::string PathFieldOf(const std::string& path);

// Fills a unary call's request from the body or the query, and from the path.
absl::Status ReadRequest(const http::Request& request, const std::string& path_field,
                         google::protobuf::Message& message);

// Counts the connection's thread among the open calls, for as long as the result is held.
absl::StatusOr<std::shared_ptr<void>> OpenCall(jobs::CallThreads& threads, calls::Kind kind);

// `threads` must outlive it.
template <typename Request, typename Response>
Endpoint UnaryEndpoint(jobs::CallThreads& threads, const std::string& method,
                       const std::string& path, const calls::Unary<Request, Response>& call) {
  const auto handler = [&threads, call, path_field = PathFieldOf(path)](
                           const http::Request& http) -> absl::StatusOr<http::Response> {
    Request request;
    RETURN_IF_ERROR(ReadRequest(http, path_field, request));
    ASSIGN_OR_RETURN(const std::shared_ptr<void> open, OpenCall(threads, call.kind));
    ASSIGN_OR_RETURN(const Response response,
                     call.handle({http.client, http.interruption, http.OwnOrigin()}, request));
    return JsonResponse(response);
  };
  const bool for_admins = call.level == access::AccessLevel::kAdmin;
  return {{method, path, for_admins ? http::Audience::kAdmin : http::Audience::kClient, handler},
          Request::descriptor()};
}

}  // namespace transcoded::rest
