// The names that users give: URLs, the patterns of stills, and the files of a playlist.

#include "base/name_pattern.h"
#include "base/package_name.h"
#include "base/url.h"
#include "tests/fuzz/require.h"

namespace transcoded {
namespace {

void CheckUrl(const std::string& text) {
  const absl::StatusOr<UrlParts> url = UrlParts::Parse(text);
  if (!url.ok()) return;
  const absl::StatusOr<UrlParts> shown = UrlParts::Parse(RedactUrl(text));
  Require(shown.ok() && shown->user_info.empty() && shown->query.empty(), "secrets are redacted");
  const absl::StatusOr<UrlParts> origin = UrlParts::Parse(url->Origin());
  Require(origin.ok() && origin->host == url->host && origin->port == url->port,
          "the origin names the same host");
}

void CheckNames(const std::string& text) {
  if (const std::optional<NamePattern> pattern = NamePattern::Parse(text)) {
    Require(pattern->Matches(pattern->Name(12)), "a pattern matches its own names");
  }
  Require(!IsInPackage(text, "a.m3u8") || !absl::StrContains(text, '/'), "a member has no folder");
  const std::string playlist = text + ".m3u8";
  Require(IsInPackage(MemberPrefix(playlist) + "v1-00001.m4s", playlist), "a segment is a member");
}

}  // namespace
}  // namespace transcoded

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(data, data + size);
  transcoded::CheckUrl(text);
  transcoded::CheckNames(text);
  return 0;
}
