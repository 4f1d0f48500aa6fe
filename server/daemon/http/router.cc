#include "server/daemon/http/router.h"

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/http/error_response.h"
#include "server/daemon/http/partial_content.h"

namespace transcoded::http {
namespace {

constexpr std::pair<const char*, const char*> kDefaultHeaders[] = {
    {"Cache-Control", "no-store"},
    // A client's file has the console's origin, and so must run nothing if a browser opens it.
    {"Content-Security-Policy",
     "default-src 'none'; media-src 'self'; img-src 'self'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"}};

// What the pattern's variable part stands for in `path`. Unset when the two do not match.
std::optional<absl::string_view> ArgumentOf(absl::string_view pattern, absl::string_view path) {
  const size_t variable = pattern.find_first_of("{*");
  if (!absl::ConsumePrefix(&path, pattern.substr(0, variable))) return std::nullopt;
  const bool matches =
      variable == absl::string_view::npos
          ? path.empty()
          : pattern[variable] == '*' ||
                (absl::ConsumeSuffix(&path, pattern.substr(pattern.find('}') + 1)) &&
                 !path.empty() && !absl::StrContains(path, '/'));
  return matches ? std::optional(path) : std::nullopt;
}

void AddDefaultHeaders(Response& response) {
  for (const auto& header : kDefaultHeaders) {
    const auto is_same = [&](const auto& given) { return given.first == header.first; };
    if (std::ranges::none_of(response.headers, is_same)) response.headers.emplace_back(header);
  }
}

}  // namespace

Response Router::Answer(Request& request, const absl::Status& capacity) const {
  const Match match = Find(request);
  Response response = capacity.ok() || match.audience == Audience::kProbe
                          ? Dispatch(request, match)
                          : Refusal(capacity, match.audience);
  ApplyConditions(request, response);
  browsers_.AddCorsHeaders(request, match.audience, response);
  AddDefaultHeaders(response);
  return response;
}

Router::Match Router::Find(const Request& request) const {
  const std::string method = request.method == "HEAD" ? "GET" : request.method;
  Match best;
  for (const Route& route : routes_) {
    const std::optional<absl::string_view> argument = ArgumentOf(route.path, request.path);
    if (!argument) continue;
    if (best.methods.empty() || argument->size() < best.argument.size()) {
      best = {.audience = route.audience, .argument = std::string(*argument)};
    }
    if (argument->size() > best.argument.size()) continue;
    best.methods.push_back(route.method == "GET" ? "GET, HEAD" : route.method);
    if (route.method != method) continue;
    best.route = &route;
    best.audience = route.audience;
  }
  return best;
}

Response Router::Dispatch(Request& request, const Match& match) const {
  if (const absl::Status allowed = browsers_.Check(request, match.audience); !allowed.ok()) {
    return Refusal(allowed, match.audience);
  }
  // A preflight never has credentials.
  if (request.method == "OPTIONS" && request.headers.contains("access-control-request-method")) {
    return {.status = 204};
  }
  if (match.route == nullptr && !match.methods.empty()) {
    const std::string methods = absl::StrJoin(match.methods, ", ");
    Response refusal = ErrorResponse(Error(kInvalidSpec, "this path takes only " + methods), 405);
    refusal.headers.emplace_back("Allow", methods);
    return refusal;
  }
  if (const absl::Status known = Authenticate(request, match.audience); !known.ok()) {
    return Refusal(known, match.audience);
  }
  if (match.route == nullptr) {
    return ErrorResponse(
        Error(kNoSuchPath, "there is no such path; /openapi.json lists the API's"));
  }
  request.argument = match.argument;
  absl::StatusOr<Response> response = match.route->handler(request);
  return response.ok() ? *std::move(response) : ErrorResponse(response.status());
}

absl::Status Router::Authenticate(Request& request, Audience audience) const {
  if (audience == Audience::kProbe || audience == Audience::kPublic) return absl::OkStatus();
  const access::AccessLevel needed =
      audience == Audience::kAdmin ? access::AccessLevel::kAdmin : access::AccessLevel::kClient;
  ASSIGN_OR_RETURN(request.client, access_.Admit(request.credentials, needed));
  return absl::OkStatus();
}

Response Router::Refusal(const absl::Status& failure, Audience audience) const {
  Log(LogLevel::kDebug, "refused an HTTP request: ", failure.message());
  Response refusal = ErrorResponse(failure);
  if (audience == Audience::kViewer) {
    refusal.body = absl::StrCat(failure.message(), "\n");
    refusal.type = Response().type;
  }
  if (refusal.status == 401 && !access_.options().token_file.empty()) {
    // Makes a browser ask for a login, whose password is the token.
    refusal.headers.emplace_back("WWW-Authenticate", R"(Basic realm="transcoded")");
  }
  return refusal;
}

}  // namespace transcoded::http
