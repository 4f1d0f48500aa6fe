#include "server/daemon/rest/json.h"

#include <google/protobuf/util/json_util.h>

#include "absl/strings/ascii.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::rest {

absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions style;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  style.always_print_fields_with_no_presence = true;
#else
  style.always_print_primitive_fields = true;
#endif
  std::string json;
  const auto printed = google::protobuf::util::MessageToJsonString(message, &json, style);
  if (printed.ok()) return json;
  return Error(kInternal,
               "the response cannot be written as JSON: " + std::string(printed.message()));
}

absl::StatusOr<http::Response> JsonResponse(const google::protobuf::Message& message) {
  ASSIGN_OR_RETURN(const std::string json, ToJson(message));
  return http::Response{200, json + "\n", "application/json"};
}

absl::Status ParseJson(absl::string_view what, const std::string& json,
                       google::protobuf::Message& message) {
  const auto parsed = google::protobuf::util::JsonStringToMessage(json, &message);
  if (parsed.ok()) return absl::OkStatus();
  std::string why(parsed.message());
  absl::RemoveExtraAsciiWhitespace(&why);
  return Error(kInvalidSpec, absl::StrCat(what, ": ", why));
}

absl::Status ReadJsonBody(const http::Request& request, google::protobuf::Message& message) {
  constexpr int64_t kMaxBytes = 1 << 20;
  const absl::Status too_large = Error(kInputOverLimit, "a JSON body may have at most 1 MiB");
  if (request.body_size > kMaxBytes) return too_large;
  std::string json;
  RETURN_IF_ERROR(request.read_body([&](absl::string_view bytes) {
    absl::StrAppend(&json, bytes);
    return std::ssize(json) > kMaxBytes ? too_large : absl::OkStatus();
  }));
  return json.empty() ? absl::OkStatus() : ParseJson("the body", json, message);
}

}  // namespace transcoded::rest
