#include "server/daemon/rest/play_route.h"

#include <sys/stat.h>

#include "base/content_type.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/daemon/http/error_response.h"

namespace transcoded::rest {
namespace {

// Repeats are joined, and so are not a number.
std::optional<std::string> DirectiveOf(const http::Request& request, const char* name) {
  std::optional<std::string> value;
  for (auto [entry, end] = request.query.equal_range(name); entry != end; ++entry)
    value = value ? absl::StrCat(*value, ",", entry->second) : entry->second;
  return value;
}

absl::StatusOr<http::Response> Serve(play::PlayService& service, const http::Request& request) {
  constexpr int kGone = 410;
  constexpr int kUnavailable = 503;
  absl::StatusOr<play::ServedFile> served = service.Fetch(
      request.argument, {DirectiveOf(request, "_HLS_msn"), DirectiveOf(request, "_HLS_part")},
      request.interruption);
  // A job may be tried again, but this URL will never work again.
  if (Is(served.status(), kInputChanged)) return http::ErrorResponse(served.status(), kGone);
  // Low-latency HLS prescribes this for a request that has waited in vain.
  if (Is(served.status(), kOutputBusy)) return http::ErrorResponse(served.status(), kUnavailable);
  RETURN_IF_ERROR(served.status());
  struct stat info{};
  if (fstat(served->file.get(), &info) != 0) return SystemError(kInternal, "cannot examine a file");
  return http::Response{
      .type = ContentTypeOf(request.argument),
      .headers = {{"Cache-Control", served->max_age > 0
                                        ? absl::StrCat("public, max-age=", served->max_age)
                                        : "no-cache"}},
      // A segment that is made again may have other bytes, so its name would not do.
      .etag = absl::StrCat(absl::Hex(info.st_size), "-", absl::Hex(info.st_mtim.tv_sec), "-",
                           absl::Hex(info.st_mtim.tv_nsec)),
      .file = std::move(served->file),
      .file_size = info.st_size};
}

}  // namespace

http::Route PlayRoute(play::PlayService& service) {
  return {"GET", absl::StrCat(play::kPlayPath, "*"), http::Audience::kPublic,
          std::bind_front(Serve, std::ref(service))};
}

}  // namespace transcoded::rest
