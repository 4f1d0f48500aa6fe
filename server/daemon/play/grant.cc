#include "server/daemon/play/grant.h"

#include <fcntl.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <openssl/evp.h>

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "server/daemon/access/tls.h"
#include "server/daemon/storage/files.h"
#include "server/daemon/storage/secret_file.h"

namespace transcoded::play {
namespace {

constexpr int kTagBytes = 16;
constexpr size_t kLeastSecretBytes = 32;
// Proxies and CDNs refuse much longer URLs.
constexpr size_t kLongestSealed = 4000;
constexpr char kKeyName[] = "play-key";

unsigned char* BytesOf(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

// AES-SIV needs no nonce. `text` changes in place, and `tag` is written or checked.
bool Crypt(const unsigned char* key, bool encrypt, std::string& tag, std::string& text) {
  const std::unique_ptr<EVP_CIPHER, decltype(&EVP_CIPHER_free)> cipher(
      EVP_CIPHER_fetch(nullptr, "AES-256-SIV", nullptr), EVP_CIPHER_free);
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context(
      EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  const auto pass_tag = [&](int direction) {
    return EVP_CIPHER_CTX_ctrl(context.get(), direction, kTagBytes, tag.data()) == 1;
  };
  int size = 0;
  return cipher && context &&
         EVP_CipherInit_ex(context.get(), cipher.get(), nullptr, key, nullptr, encrypt ? 1 : 0) ==
             1 &&
         (encrypt || pass_tag(EVP_CTRL_AEAD_SET_TAG)) &&
         EVP_CipherUpdate(context.get(), BytesOf(text), &size, BytesOf(text),
                          static_cast<int>(text.size())) == 1 &&
         EVP_CipherFinal_ex(context.get(), BytesOf(text) + size, &size) == 1 &&
         (!encrypt || pass_tag(EVP_CTRL_AEAD_GET_TAG));
}

}  // namespace

std::string StableBytesOf(const Grant& grant) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    // It fails only beyond 2 GiB.
    static_cast<void>(grant.SerializeToCodedStream(&stream));
  }
  return bytes;
}

absl::StatusOr<GrantKey> GrantKey::Read(const std::string& key_file) {
  ASSIGN_OR_RETURN(const std::string text, access::ReadFlagFile("--play-key-file", key_file));
  const absl::string_view secret = absl::StripAsciiWhitespace(text);
  if (secret.size() < kLeastSecretBytes) {
    return Error(kInvalidSpec, absl::StrCat("--play-key-file ", key_file,
                                            ": the key must have at least 32 characters"));
  }
  GrantKey key;
  if (EVP_Digest(secret.data(), secret.size(), key.key_.data(), nullptr, EVP_sha512(), nullptr) !=
      1)
    return Error(kInternal, "OpenSSL lacks SHA-512");
  return key;
}

absl::StatusOr<GrantKey> GrantKey::OfStateDir(const std::filesystem::path& state_dir) {
  const std::filesystem::path path = state_dir / kKeyName;
  if (!storage::EntryExists(AT_FDCWD, path)) {
    RETURN_IF_ERROR(storage::MakeSecretFile(
        path, [](const std::string& bytes) { return absl::BytesToHexString(bytes); }));
  }
  return Read(path);
}

absl::StatusOr<std::string> GrantKey::Seal(const Grant& grant) const {
  std::string tag(kTagBytes, '\0');
  std::string text = StableBytesOf(grant);
  if (!Crypt(key_.data(), /*encrypt=*/true, tag, text))
    return Error(kInternal, "OpenSSL lacks AES-SIV");
  std::string sealed = absl::WebSafeBase64Escape(tag + text);
  if (sealed.size() > kLongestSealed)
    return Error(kInvalidSpec, "the request's paths, URLs and settings are too long for a URL");
  return sealed;
}

absl::StatusOr<Grant> GrantKey::Open(absl::string_view sealed) const {
  const absl::Status invalid = Error(kUrlInvalid, "the daemon did not give out this URL");
  std::string text;
  if (sealed.size() > kLongestSealed || !absl::WebSafeBase64Unescape(sealed, &text) ||
      text.size() <= kTagBytes || absl::WebSafeBase64Escape(text) != sealed) {
    return invalid;
  }
  std::string tag = text.substr(0, kTagBytes);
  text.erase(0, kTagBytes);
  Grant grant;
  if (!Crypt(key_.data(), /*encrypt=*/false, tag, text) || !grant.ParseFromString(text))
    return invalid;
  if (absl::ToUnixSeconds(absl::Now()) >= grant.expire_time())
    return Error(kUrlExpired, "the URL has expired");
  return grant;
}

}  // namespace transcoded::play
