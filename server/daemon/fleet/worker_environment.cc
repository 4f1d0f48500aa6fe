#include "server/daemon/fleet/worker_environment.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace transcoded::fleet {
namespace {

constexpr absl::string_view kSecretPrefixes[] = {"AWS_", "PG", "S3_", "TRANSCODE_"};
constexpr absl::string_view kSecretWords[] = {
    "AUTH", "COOKIE", "CREDENTIAL", "DATABASE", "DSN", "KEY", "PASS", "SECRET", "TOKEN", "WEBHOOK"};

// As in postgresql://user:password@host, or a proxy's address.
bool HoldsLogin(absl::string_view value) {
  return absl::StrContains(value, "://") && absl::StrContains(value, '@');
}

bool MayBeSecret(absl::string_view entry) {
  const std::string name = absl::AsciiStrToUpper(entry.substr(0, entry.find('=')));
  return HoldsLogin(entry) ||
         std::any_of(std::begin(kSecretPrefixes), std::end(kSecretPrefixes),
                     [&](absl::string_view prefix) { return absl::StartsWith(name, prefix); }) ||
         std::any_of(std::begin(kSecretWords), std::end(kSecretWords),
                     [&](absl::string_view word) { return absl::StrContains(name, word); });
}

}  // namespace

std::vector<std::string> WithoutSecrets(const char* const* environment) {
  std::vector<std::string> kept;
  for (; *environment != nullptr; ++environment) {
    if (!MayBeSecret(*environment)) kept.emplace_back(*environment);
  }
  return kept;
}

}  // namespace transcoded::fleet
