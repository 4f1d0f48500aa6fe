#include "server/daemon/http/credentials.h"

#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace transcoded::http {
namespace {

std::string CommonNameOf(const X509* certificate) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  const auto release = [](unsigned char* bytes) { OPENSSL_free(bytes); };
  const std::unique_ptr<unsigned char, decltype(release)> owner(text, release);
  return size > 0 ? std::string(text, text + size) : "";
}

// A browser sends the token as the password of its login prompt, or as the name with no password.
std::string TokenOf(const std::string& authorization) {
  constexpr absl::string_view kBasic = "Basic ";
  if (!absl::StartsWithIgnoreCase(authorization, kBasic)) return access::BearerToken(authorization);
  std::string login;
  if (!absl::Base64Unescape(authorization.substr(kBasic.size()), &login)) return "";
  const size_t colon = login.find(':');
  return colon + 1 == login.size() ? login.substr(0, colon) : login.substr(colon + 1);
}

}  // namespace

access::ClientCredentials CredentialsOf(const std::string& authorization, const SSL* tls) {
  access::ClientCredentials credentials{.token = TokenOf(authorization)};
  const X509* certificate = tls ? SSL_get0_peer_certificate(tls) : nullptr;
  if (certificate != nullptr && SSL_get_verify_result(tls) == X509_V_OK) {
    credentials.certified = true;
    credentials.common_name = CommonNameOf(certificate);
  }
  return credentials;
}

}  // namespace transcoded::http
