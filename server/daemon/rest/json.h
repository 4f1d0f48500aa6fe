#pragma once

#include <google/protobuf/message.h>

#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/http/message.h"

namespace transcoded::rest {

// Protobuf's JSON on one line, with the fields that have their default values too.
absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message);
absl::StatusOr<http::Response> JsonResponse(const google::protobuf::Message& message);

// A failure is INVALID_SPEC, and begins with `what`. An unknown field is one.
absl::Status ParseJson(absl::string_view what, const std::string& json,
                       google::protobuf::Message& message);

// Whatever its Content-Type, since curl's default is that of a form. No body sets nothing.
absl::Status ReadJsonBody(const http::Request& request, google::protobuf::Message& message);

}  // namespace transcoded::rest
