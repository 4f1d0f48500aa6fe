#include "server/daemon/http/tls_context.h"

#include "base/errors.h"

namespace transcoded::http {
namespace {

bool SetUpTls(SSL_CTX* tls, const access::AccessOptions& access) {
  if (SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) != 1 ||
      SSL_CTX_use_certificate_chain_file(tls, access.tls_cert.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(tls, access.tls_key.c_str(), SSL_FILETYPE_PEM) != 1) {
    return false;
  }
  SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  if (access.tls_client_ca.empty()) return true;
  SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, nullptr);
  // Without a context, OpenSSL fails the handshake of a browser that resumes its session.
  constexpr unsigned char kContext[] = "transcoded";
  return SSL_CTX_set_session_id_context(tls, kContext, sizeof kContext) == 1 &&
         SSL_CTX_load_verify_locations(tls, access.tls_client_ca.c_str(), nullptr) == 1;
}

}  // namespace

absl::StatusOr<std::shared_ptr<SSL_CTX>> MakeTlsContext(const access::AccessOptions& access) {
  if (!access.encrypts()) return nullptr;
  std::shared_ptr<SSL_CTX> tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (tls && SetUpTls(tls.get(), access)) return tls;
  return Error(kInvalidSpec, "--http: OpenSSL refuses the TLS files");
}

}  // namespace transcoded::http
