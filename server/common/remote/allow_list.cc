#include "server/common/remote/allow_list.h"

#include <arpa/inet.h>

#include <algorithm>
#include <utility>

namespace transcoded::remote {
namespace {

// Empty unless `host` is an IP address in its usual notation.
std::string AddressBytes(const std::string& host) {
  const bool v6 = absl::StrContains(host, ':');
  std::string bytes(v6 ? sizeof(in6_addr) : sizeof(in_addr), '\0');
  return inet_pton(v6 ? AF_INET6 : AF_INET, host.c_str(), bytes.data()) == 1 ? bytes : "";
}

bool SharePrefix(const std::string& a, const std::string& b, int bits) {
  for (int bit = 0; bit < bits; ++bit) {
    if (((a[bit / 8] ^ b[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

}  // namespace

bool AllowList::Rule::Read(absl::string_view text) {
  if (const std::string whole(text.substr(0, text.find('/')));
      !(address = AddressBytes(whole)).empty()) {
    const int most = prefix_bits = static_cast<int>(address.size() * 8);
    return whole.size() == text.size() ||
           (absl::SimpleAtoi(text.substr(whole.size() + 1), &prefix_bits) && prefix_bits >= 0 &&
            prefix_bits <= most);
  }
  wildcard = absl::ConsumePrefix(&text, "*");
  UrlParts parts;
  if (!parts.SetHostAndPort(text)) return false;
  port = parts.port;
  name = std::string(absl::StripSuffix(parts.host, "."));
  if (wildcard) {
    // A domain that ends in a number would match IP addresses.
    return parts.host.empty() ||
           (absl::StartsWith(name, ".") && absl::ascii_isalpha(name[name.rfind('.') + 1]));
  }
  address = AddressBytes(name);
  prefix_bits = static_cast<int>(address.size() * 8);
  return parts.IsIpv6() ? !address.empty() : !name.empty() && name[0] != '.';
}

bool AllowList::Rule::Matches(const UrlParts& url) const {
  if (url.host.empty() || (port != 0 && port != url.EffectivePort())) return false;
  if (!address.empty()) {
    const std::string other = AddressBytes(url.host);
    return other.size() == address.size() && SharePrefix(address, other, prefix_bits);
  }
  const absl::string_view host = absl::StripSuffix(url.host, ".");
  return wildcard ? absl::EndsWith(host, name) : host == name;
}

absl::Status AllowList::Add(absl::string_view pattern) {
  Rule rule{.pattern = std::string(absl::StripAsciiWhitespace(pattern))};
  if (!rule.Read(rule.pattern)) {
    return Error(kInvalidSpec, absl::StrCat("'", RedactUrl(rule.pattern),
                                            "' is not a host such as example.com, *.example.com, "
                                            "example.com:8443, 10.0.0.0/8 or [::1]:9000"));
  }
  rules_.push_back(std::move(rule));
  return absl::OkStatus();
}

absl::Status AllowList::Check(const UrlParts& url) const {
  const auto matches = [&](const Rule& rule) { return rule.Matches(url); };
  if (std::any_of(rules_.begin(), rules_.end(), matches)) return absl::OkStatus();
  return Error(kHostNotAllowed,
               absl::StrCat("the host ", url.HostAndPort(), " is not allowed (--allow-host)"));
}

std::vector<std::string> AllowList::Patterns() const {
  std::vector<std::string> patterns;
  patterns.reserve(rules_.size());
  for (const Rule& rule : rules_) patterns.push_back(rule.pattern);
  return patterns;
}

}  // namespace transcoded::remote
