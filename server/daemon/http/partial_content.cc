#include "server/daemon/http/partial_content.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "server/daemon/http/error_response.h"

namespace transcoded::http {
namespace {

// A CDN that compresses a response marks its tag as weak, which still matches.
bool ListsTag(const std::string& if_none_match, const std::string& tag) {
  for (absl::string_view listed : absl::StrSplit(if_none_match, ',')) {
    listed = absl::StripPrefix(absl::StripAsciiWhitespace(listed), "W/");
    if (listed == tag || listed == "*") return true;
  }
  return false;
}

void ApplyRange(ByteRange range, Response& response) {
  const int64_t size = response.file_size;
  const bool is_suffix = range.first < 0;
  const int64_t first = is_suffix ? size - std::clamp<int64_t>(range.last, 0, size) : range.first;
  const int64_t last = is_suffix || range.last < 0 ? size - 1 : std::min(range.last, size - 1);
  if (first > last) {
    response = ErrorResponse(Error(kInvalidSpec, "the range lies outside the file"), 416);
    response.headers.emplace_back("Content-Range", absl::StrCat("bytes */", size));
    return;
  }
  response.status = 206;
  response.headers.emplace_back("Content-Range",
                                absl::StrCat("bytes ", first, "-", last, "/", size));
  response.file_offset += first;
  response.file_size = last - first + 1;
}

}  // namespace

void ApplyConditions(const Request& request, Response& response) {
  if (response.status != 200 || (request.method != "GET" && request.method != "HEAD")) return;
  const std::string tag = response.etag.empty() ? "" : '"' + response.etag + '"';
  if (!tag.empty()) {
    response.headers.emplace_back("ETag", tag);
    if (ListsTag(request.Header("if-none-match"), tag)) {
      response = {.status = 304, .headers = std::move(response.headers)};
      return;
    }
  }
  if (!response.file.valid()) return;
  response.headers.emplace_back("Accept-Ranges", "bytes");
  // A server may answer any range with the whole, and no player asks for several.
  const std::string if_range = request.Header("if-range");
  if (request.ranges.size() == 1 && (if_range.empty() || if_range == tag)) {
    ApplyRange(request.ranges[0], response);
  }
}

}  // namespace transcoded::http
