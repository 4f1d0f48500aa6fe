#pragma once

#include <algorithm>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/errors.h"

namespace transcoded {

// In lower case. Empty unless `text` begins with "scheme://".
inline std::string SchemeOf(absl::string_view text) {
  const absl::string_view scheme = text.substr(0, text.find("://"));
  const bool plain = std::all_of(scheme.begin(), scheme.end(), absl::ascii_isalnum);
  return plain && scheme.size() < text.size() ? absl::AsciiStrToLower(scheme) : "";
}

// A URL of any scheme, taken apart with nothing decoded. It is strict about the host, so that no
// library can find another in the same text.
struct UrlParts {
  std::string scheme;     // In lower case.
  std::string user_info;  // What precedes the '@'.
  std::string host;       // In lower case, without brackets. It may be empty, as in "srt://:9000".
  int port = 0;           // Zero when none is given.
  std::string path;       // Empty, or from the '/' on. In an s3 URL, '?' and '#' are part of it.
  std::string query;      // Without the '?'.

  // A failure never quotes the text, which may hold a secret.
  static absl::StatusOr<UrlParts> Parse(absl::string_view text) {
    UrlParts url{.scheme = SchemeOf(text)};
    if (url.scheme.empty()) return Error(kInvalidSpec, "a URL begins with a scheme and ://");
    if (std::any_of(text.begin(), text.end(), absl::ascii_iscntrl)) {
      return Error(kInvalidSpec, "the URL has a line break or another control character");
    }
    text.remove_prefix(url.scheme.size() + 3);
    absl::string_view authority = text.substr(0, text.find_first_of("/?#"));
    text.remove_prefix(authority.size());
    if (const size_t at = authority.rfind('@'); at != absl::string_view::npos) {
      url.user_info = std::string(authority.substr(0, at));
      authority.remove_prefix(at + 1);
    }
    if (!url.SetHostAndPort(authority)) {
      return Error(kInvalidSpec, "the URL's host or port is malformed");
    }
    if (url.scheme != "s3") text = text.substr(0, text.find('#'));
    url.path = std::string(url.scheme == "s3" ? text : text.substr(0, text.find('?')));
    url.query = std::string(absl::StripPrefix(text.substr(url.path.size()), "?"));
    return url;
  }

  // Takes "name", "name:80" or "[::1]:80". Returns whether it is well formed.
  bool SetHostAndPort(absl::string_view text) {
    const bool bracketed = absl::ConsumePrefix(&text, "[");
    host = absl::AsciiStrToLower(text.substr(0, text.find(bracketed ? ']' : ':')));
    text.remove_prefix(host.size());
    const bool fits = std::all_of(host.begin(), host.end(), [bracketed](char c) {
      return bracketed ? absl::ascii_isxdigit(c) || c == ':' || c == '.'
                       : absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
    });
    if (!fits || (bracketed && !(absl::ConsumePrefix(&text, "]") && IsIpv6()))) return false;
    return text.empty() || (absl::ConsumePrefix(&text, ":") &&
                            std::all_of(text.begin(), text.end(), absl::ascii_isdigit) &&
                            absl::SimpleAtoi(text, &port) && port > 0 && port <= 65535);
  }

  bool IsIpv6() const { return absl::StrContains(host, ':'); }

  // The port given, else the scheme's usual one, else zero.
  int EffectivePort() const {
    if (port != 0) return port;
    if (scheme == "https" || scheme == "rtmps") return 443;
    if (scheme == "rtsp" || scheme == "rtsps") return scheme == "rtsp" ? 554 : 322;
    return scheme == "http" ? 80 : scheme == "rtmp" ? 1935 : 0;
  }

  std::string HostAndPort() const {
    const std::string name = IsIpv6() ? "[" + host + "]" : host;
    return port == 0 ? name : absl::StrCat(name, ":", port);
  }

  std::string Origin() const { return scheme + "://" + HostAndPort(); }
};

// Whether an '@' follows the host, as when a password holds a '/', '?' or '#' that is not escaped.
// What was taken for the host and port is then a part of the user and password.
inline bool HasStrayAt(absl::string_view url) {
  url.remove_prefix(std::min(SchemeOf(url).size() + 3, url.size()));
  return url.find('@', url.find_first_of("/?#")) != absl::string_view::npos;
}

// What logs, errors and listings may show of a URL: no user, password or query, no RTMP stream key,
// and no path of a camera, which may hold a password. Text that is not a URL, such as a path, comes
// back as it is.
inline std::string RedactUrl(absl::string_view text) {
  if (SchemeOf(text).empty()) return std::string(text);
  const absl::StatusOr<UrlParts> url = UrlParts::Parse(text);
  // A '/' in a secret key ends the host early, and leaves the rest of the key in the path.
  if (!url.ok() || (url->scheme == "s3" && url->port != 0)) return SchemeOf(text) + "://...";
  const bool camera = absl::StartsWith(url->scheme, "rtsp");
  if (camera && HasStrayAt(text)) return url->scheme + "://...";
  if (camera && url->path.size() > 1) return url->Origin() + "/...";
  if (!absl::StartsWith(url->scheme, "rtmp") || url->path.empty()) return url->Origin() + url->path;
  const size_t key = url->path.find('/', 1);
  return url->Origin() + (key == std::string::npos ? "" : url->path.substr(0, key)) + "/...";
}

// The same for a live source, whose path over HTTP may hold a token.
inline std::string RedactLiveUrl(absl::string_view text) {
  const absl::StatusOr<UrlParts> url = UrlParts::Parse(text);
  if (!url.ok() || !absl::StartsWith(url->scheme, "http")) return RedactUrl(text);
  if (url->port != 0 && HasStrayAt(text)) return url->scheme + "://...";
  return url->Origin() + (url->path.size() > 1 ? "/..." : "");
}

// The same for a webhook, whose path is often its secret.
inline std::string RedactWebhookUrl(absl::string_view text) {
  const absl::StatusOr<UrlParts> url = UrlParts::Parse(text);
  return url.ok() ? url->Origin() + (url->path.size() > 1 ? "/..." : "") : "...";
}

}  // namespace transcoded
