#include "server/daemon/http/browser_policy.h"

#include <arpa/inet.h>

#include "base/errors.h"
#include "base/url.h"

namespace transcoded::http {
namespace {

// No one can point such a name at the daemon from the public DNS.
bool IsAddressOrLocalName(const std::string& host) {
  in_addr address{};
  return !absl::StrContains(host, '.') || inet_pton(AF_INET, host.c_str(), &address) == 1;
}

absl::StatusOr<UrlParts> ParseOrigin(const std::string& text) {
  absl::StatusOr<UrlParts> url = UrlParts::Parse(text);
  if (!url.ok() || url->host.empty() || url->path.size() > 1 || !url->query.empty() ||
      !url->user_info.empty()) {
    return Error(kInvalidSpec, "--http-allow-origin " + text +
                                   ": expected one origin, such as https://app.example.com");
  }
  if (url->port == UrlParts{.scheme = url->scheme}.EffectivePort()) url->port = 0;
  return url;
}

}  // namespace

absl::StatusOr<BrowserPolicy> BrowserPolicy::Create(const std::string& own_origin,
                                                    const std::vector<std::string>& allowed_origins,
                                                    const access::AccessOptions& access) {
  BrowserPolicy policy;
  policy.authenticates_ = access.authenticates();
  policy.insecure_ = access.insecure;
  policy.hosts_ = {"localhost", "127.0.0.1", "::1"};
  if (const auto own = UrlParts::Parse(own_origin); own.ok()) policy.hosts_.insert(own->host);
  for (const std::string& text : allowed_origins) {
    const absl::StatusOr<UrlParts> origin = ParseOrigin(text);
    if (!origin.ok()) return origin.status();
    policy.origins_.insert(origin->Origin());
    policy.hosts_.insert(origin->host);
  }
  return policy;
}

absl::Status BrowserPolicy::Check(const Request& request, Audience audience) const {
  if (audience == Audience::kProbe || audience == Audience::kPublic) return absl::OkStatus();
  if (IsFromAnotherSite(request, audience)) {
    return Error(kOriginNotAllowed,
                 "another web site may use the daemon only if --http-allow-origin names it");
  }
  return CheckHost(request, audience);
}

// A site can point its own name at the daemon, and is then of the same origin. That gains it
// nothing where there is authentication: a browser has no login for that name, and TLS refuses it.
absl::Status BrowserPolicy::CheckHost(const Request& request, Audience audience) const {
  const std::string header = request.Header("host");
  if (authenticates_ || header.empty()) return absl::OkStatus();
  // Scrapers use whatever name their network gives the daemon.
  if (insecure_ && audience == Audience::kViewer) return absl::OkStatus();
  UrlParts url;
  if (url.SetHostAndPort(header) &&
      (hosts_.contains(url.host) || (insecure_ && IsAddressOrLocalName(url.host)))) {
    return absl::OkStatus();
  }
  return Error(kOriginNotAllowed,
               absl::StrCat("without authentication, the daemon answers only to ",
                            insecure_ ? "an IP address, a name with no dot" : "a loopback name",
                            " or a host that --http-allow-origin names"));
}

// Every browser sends Origin with a request that can change something. Sec-Fetch-Site is more
// exact, and right behind a proxy too, but goes only to HTTPS and to loopback.
bool BrowserPolicy::IsFromAnotherSite(const Request& request, Audience audience) const {
  const std::string origin = request.Header("origin");
  if (origins_.contains(origin)) return false;
  if (const std::string site = request.Header("sec-fetch-site"); !site.empty()) {
    const bool follows_link = audience == Audience::kViewer && request.method == "GET" &&
                              request.Header("sec-fetch-dest") == "document";
    return site != "same-origin" && site != "none" && !follows_link;
  }
  return !origin.empty() && !absl::EqualsIgnoreCase(origin, request.OwnOrigin());
}

void BrowserPolicy::AddCorsHeaders(const Request& request, Audience audience,
                                   Response& response) const {
  const auto add = [&](const char* name, const std::string& value) {
    response.headers.emplace_back(name, value);
  };
  const bool is_public = audience == Audience::kPublic;
  if (is_public) {
    // The same for every request, so that a cache can share the response.
    add("Access-Control-Allow-Origin", "*");
    add("Access-Control-Expose-Headers", "*");
  } else if (const std::string origin = request.Header("origin"); origins_.contains(origin)) {
    add("Access-Control-Allow-Origin", origin);
    add("Access-Control-Allow-Credentials", "true");
    add("Access-Control-Expose-Headers",
        "Content-Disposition, Retry-After, Transcode-Result, Transcode-Warnings");
    add("Vary", "Origin");
  } else {
    return;
  }
  if (request.method != "OPTIONS") return;
  add("Access-Control-Allow-Methods", is_public ? "GET, HEAD" : "GET, HEAD, POST, PUT, DELETE");
  add("Access-Control-Allow-Headers", is_public ? "Range, *" : "Authorization, Content-Type");
  add("Access-Control-Max-Age", "7200");
}

}  // namespace transcoded::http
