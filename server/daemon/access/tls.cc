#include "server/daemon/access/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <cstdio>
#include <memory>

#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/common/system/log.h"

namespace transcoded::access {
namespace {

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using PrivateKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

// Null when `pem` holds no such object. OpenSSL's own way would ask the terminal for a password.
template <typename Object>
Object* ParsePem(const std::string& pem, Object* (*read)(BIO*, Object**, pem_password_cb*, void*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> bytes(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  Object* object = bytes ? read(bytes.get(), nullptr, no_password, nullptr) : nullptr;
  ERR_clear_error();
  return object;
}

absl::StatusOr<Certificate> FirstCertificate(absl::string_view flag, const std::string& pem) {
  Certificate certificate(ParsePem(pem, PEM_read_bio_X509), X509_free);
  if (certificate) return certificate;
  return Error(kInvalidSpec, absl::StrCat(flag, ": the file holds no PEM certificate"));
}

absl::Status CheckPair(const TlsKeys& keys) {
  ASSIGN_OR_RETURN(const Certificate certificate, FirstCertificate("--tls-cert", keys.chain));
  const PrivateKey key(ParsePem(keys.key, PEM_read_bio_PrivateKey), EVP_PKEY_free);
  if (!key) {
    return Error(kInvalidSpec, "--tls-key: the file holds no PEM private key without a password");
  }
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    return Error(kInvalidSpec, "--tls-key is not the key of the first certificate in --tls-cert");
  }
  if (X509_cmp_current_time(X509_get0_notAfter(certificate.get())) < 0) {
    Log(LogLevel::kWarning, "--tls-cert has expired, so clients will refuse it");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TlsKeys> LoadTlsKeys(const AccessOptions& options) {
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return Error(kInvalidSpec, "--tls-cert and --tls-key need each other");
  }
  if (!options.tls_client_ca.empty() && !options.encrypts()) {
    return Error(kInvalidSpec, "--tls-client-ca needs --tls-cert and --tls-key");
  }
  TlsKeys keys;
  if (!options.encrypts()) return keys;
  ASSIGN_OR_RETURN(keys.chain, ReadFlagFile("--tls-cert", options.tls_cert));
  ASSIGN_OR_RETURN(keys.key, ReadFlagFile("--tls-key", options.tls_key));
  RETURN_IF_ERROR(CheckPair(keys));
  if (options.tls_client_ca.empty()) return keys;
  ASSIGN_OR_RETURN(keys.client_ca, ReadFlagFile("--tls-client-ca", options.tls_client_ca));
  RETURN_IF_ERROR(FirstCertificate("--tls-client-ca", keys.client_ca).status());
  return keys;
}

absl::StatusOr<std::string> ReadFlagFile(absl::string_view flag, const std::string& path) {
  constexpr size_t kMostBytes = 1 << 20;
  const std::string subject = absl::StrCat(flag, " ", path);
  std::string text(kMostBytes + 1, '\0');
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) return SystemError(kInvalidSpec, subject);
  const size_t size = std::fread(text.data(), 1, text.size(), file.get());
  if (std::ferror(file.get()) != 0) return SystemError(kInvalidSpec, subject);
  if (size > kMostBytes) return Error(kInvalidSpec, subject + ": the file is larger than 1 MiB");
  return text.substr(0, size);
}

}  // namespace transcoded::access
