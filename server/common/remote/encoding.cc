#include "server/common/remote/encoding.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"

namespace transcoded::remote {
namespace {

const unsigned char* Unsigned(absl::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

absl::StatusOr<std::string> Sha256Digest(const unsigned char* digest) {
  if (digest == nullptr) return Error(kInternal, "OpenSSL cannot compute SHA-256");
  return std::string(reinterpret_cast<const char*>(digest), SHA256_DIGEST_LENGTH);
}

}  // namespace

std::string PercentEncode(absl::string_view text, absl::string_view keep) {
  std::string encoded;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || absl::StrContains("-._~", c) || absl::StrContains(keep, c)) {
      encoded += c;
    } else {
      absl::StrAppend(&encoded, "%", absl::AsciiStrToUpper(absl::BytesToHexString({&c, 1})));
    }
  }
  return encoded;
}

std::string PercentDecode(absl::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    int byte = 0;
    const bool escape = text.size() >= 3 && text[0] == '%' && absl::ascii_isxdigit(text[1]) &&
                        absl::ascii_isxdigit(text[2]) && text[1] >= '2' &&
                        absl::SimpleHexAtoi(text.substr(1, 2), &byte);
    decoded += escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return decoded;
}

absl::StatusOr<std::string> Sha256Of(absl::string_view bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  return Sha256Digest(SHA256(Unsigned(bytes), bytes.size(), digest));
}

absl::StatusOr<std::string> HmacSha256(absl::string_view key, absl::string_view bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  return Sha256Digest(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Unsigned(bytes),
                           bytes.size(), digest, nullptr));
}

}  // namespace transcoded::remote
