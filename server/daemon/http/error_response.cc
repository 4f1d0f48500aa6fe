#include "server/daemon/http/error_response.h"

#include <google/protobuf/util/json_util.h>

#include "base/errors.h"
#include "base/utf8.h"
#include "transcode/v1/job.pb.h"

namespace transcoded::http {
namespace {

// Where HTTP has a more exact status than the one for the reason's code.
constexpr std::pair<Reason, int> kStatusOfReason[] = {
    {kInputOverLimit, 413},    {kBadInput, 422},         {kContentLost, 422}, {kNotComparable, 422},
    {kClientLimit, 429},       {kInputKillsWorker, 422}, {kOutputBusy, 409},  {kClientStalled, 408},
    {kRemoteUnavailable, 502}, {kDiskFull, 507}};

int HttpStatusOf(const absl::Status& failure) {
  for (const auto& [reason, status] : kStatusOfReason) {
    if (Is(failure, reason)) return status;
  }
  switch (failure.code()) {
    case absl::StatusCode::kInvalidArgument:
      return 400;
    case absl::StatusCode::kUnauthenticated:
      return 401;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kFailedPrecondition:
      return 409;
    case absl::StatusCode::kCancelled:
      return 499;  // nginx's, for a client that has gone.
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kUnavailable:
      return 503;
    case absl::StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

std::string ErrorJson(const absl::Status& failure) {
  constexpr size_t kMaxMessageBytes = 2000;
  transcode::v1::JobError error;
  error.set_code(failure.raw_code());
  error.set_reason(ReasonOf(failure));
  error.set_message(ReplaceInvalidUtf8(failure.message().substr(0, kMaxMessageBytes), '?'));
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(error, &json).ok()) json = "{}";
  return "{\"error\":" + json + "}\n";
}

Response ErrorResponse(const absl::Status& failure) {
  return ErrorResponse(failure, HttpStatusOf(failure));
}

Response ErrorResponse(const absl::Status& failure, int http_status) {
  Response response{http_status, ErrorJson(failure), "application/json"};
  if (http_status == 429 || http_status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace transcoded::http
