#include "server/channel/links.h"

#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace transcoded::channel {
namespace {

std::string WithoutDots(absl::string_view path) {
  std::vector<absl::string_view> kept;
  for (const absl::string_view name : absl::StrSplit(path, '/')) {
    if (name == "..") {
      if (kept.size() > 1) kept.pop_back();
    } else if (name != ".") {
      kept.push_back(name);
    }
  }
  return absl::StrJoin(kept, "/");
}

std::string AbsoluteLink(const UrlParts& base, absl::string_view link) {
  if (!SchemeOf(link).empty()) return std::string(link);
  if (absl::StartsWith(link, "//")) return absl::StrCat(base.scheme, ":", link);
  if (absl::StartsWith(link, "/")) return absl::StrCat(base.Origin(), link);
  if (absl::StartsWith(link, "?")) return absl::StrCat(base.Origin(), base.path, link);
  return absl::StrCat(base.Origin(), base.path.substr(0, base.path.rfind('/')), "/", link);
}

}  // namespace

absl::StatusOr<UrlParts> FollowLink(const UrlParts& base, absl::string_view link,
                                    const remote::AllowList& hosts) {
  absl::StatusOr<UrlParts> url = UrlParts::Parse(AbsoluteLink(base, link));
  if (!url.ok()) return Error(kHostNotAllowed, base.Origin() + " gave a malformed link");
  if (url->scheme != base.scheme &&
      (url->scheme != base.scheme + "s" || base.scheme.back() == 's')) {
    return Error(kHostNotAllowed, absl::StrCat("a link from ", base.scheme, " to ",
                                               url->scheme.substr(0, 16), " is not followed"));
  }
  if (const absl::Status allowed = hosts.Check(*url); !allowed.ok()) {
    return WhileDoing(base.Origin() + " leads elsewhere", allowed);
  }
  url->path = WithoutDots(url->path);
  if (url->user_info.empty() && url->scheme == base.scheme && url->host == base.host &&
      url->EffectivePort() == base.EffectivePort()) {
    url->user_info = base.user_info;
  }
  return url;
}

}  // namespace transcoded::channel
