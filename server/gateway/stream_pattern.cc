#include "server/gateway/stream_pattern.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <cstdlib>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace transcoded::gateway {
namespace {

std::array<uint8_t, SHA256_DIGEST_LENGTH> DigestOf(absl::string_view name) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  // It fails only without memory, and two digests of zeros would then match.
  if (SHA256(reinterpret_cast<const uint8_t*>(name.data()), name.size(), digest.data()) ==
      nullptr) {
    std::abort();
  }
  return digest;
}

}  // namespace

std::string RtmpStreamName(absl::string_view application, absl::string_view key) {
  std::vector<absl::string_view> parts;
  for (const absl::string_view text : {application, key}) {
    for (const absl::string_view part :
         absl::StrSplit(text.substr(0, text.find('?')), '/', absl::SkipEmpty())) {
      parts.push_back(part);
    }
  }
  return absl::StrJoin(parts, "/");
}

std::optional<std::string> SrtResourceName(absl::string_view stream_id) {
  if (!absl::ConsumePrefix(&stream_id, "#!::")) return std::nullopt;
  std::optional<std::string> name;
  for (absl::string_view field : absl::StrSplit(stream_id, ',')) {
    if (absl::StartsWith(field, "m=") && field != "m=publish") return std::nullopt;
    if (absl::ConsumePrefix(&field, "r=")) name = std::string(field);
  }
  return name;
}

StreamPattern::StreamPattern(absl::string_view application, absl::string_view key)
    : name_(application.empty() ? std::string(key) : RtmpStreamName(application, key)),
      takes_any_key_(key.empty()),
      digest_(DigestOf(name_)) {}

bool StreamPattern::Matches(absl::string_view name) const {
  if (takes_any_key_) return name_.empty() || name == name_ || absl::StartsWith(name, name_ + "/");
  // Digests hide the key's length too.
  return CRYPTO_memcmp(DigestOf(name).data(), digest_.data(), digest_.size()) == 0;
}

bool StreamPattern::Overlaps(const StreamPattern& other) const {
  return Matches(other.name_) || other.Matches(name_);
}

}  // namespace transcoded::gateway
