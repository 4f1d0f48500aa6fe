#include "codec/channel/tcp_transport.h"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace transcoded::channel {
namespace {

constexpr int kTcpPollMilliseconds = 100;

bool TrustAuthorities(const std::string& pem, SSL_CTX& context) {
  const std::unique_ptr<BIO, media::FreeByValue<BIO_free>> text(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  if (!text) return false;
  while (true) {
    const std::unique_ptr<X509, media::FreeByValue<X509_free>> authority(
        PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr));
    if (!authority) return true;
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(&context), authority.get()) != 1) return false;
  }
}

bool ExpectHost(const std::string& host, SSL& session) {
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(&session), host.c_str()) == 1) return true;
  const std::string name(absl::StripSuffix(host, "."));
  SSL_set_hostflags(&session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  return X509_VERIFY_PARAM_set1_host(SSL_get0_param(&session), name.data(), name.size()) == 1 &&
         SSL_set_tlsext_host_name(&session, name.c_str()) == 1;
}

}  // namespace

void TcpTransport::FreeSession::operator()(ssl_st* session) const { SSL_free(session); }

template <class Call>
int TcpTransport::Complete(short events, const Call& call) {
  while (!ShouldStop()) {
    if (session_) ERR_clear_error();
    const auto result = static_cast<int>(call());
    if (result > 0 || (result == 0 && !session_)) return result;
    if (session_) {
      const int error = SSL_get_error(session_.get(), result);
      if (error == SSL_ERROR_ZERO_RETURN) return AVERROR_EOF;
      if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) return AVERROR(EPROTO);
      events = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    } else if (errno != EAGAIN && errno != EINTR) {
      return AVERROR(errno);
    }
    if (const int waited = Await(events); waited < 0) return waited;
  }
  return AVERROR_EXIT;
}

int TcpTransport::Open(Direction /*direction*/) {
  const int result = Connect();
  return result >= 0 && endpoint().tls ? StartTls() : result;
}

int TcpTransport::Read(std::span<uint8_t> buffer) {
  return Complete(POLLIN, [&] {
    return session_ ? SSL_read(session_.get(), buffer.data(), static_cast<int>(buffer.size()))
                    : recv(socket_.get(), buffer.data(), buffer.size(), 0);
  });
}

int TcpTransport::Write(media::Bytes bytes) {
  while (!bytes.empty()) {
    const int count = Complete(POLLOUT, [&] {
      return session_ ? SSL_write(session_.get(), bytes.data(), static_cast<int>(bytes.size()))
                      : send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    });
    if (count < 0) return count;
    bytes = bytes.subspan(count);
  }
  return 0;
}

absl::Status TcpTransport::CheckCertificate() const {
  const long verdict = session_ ? SSL_get_verify_result(session_.get()) : X509_V_OK;
  if (verdict == X509_V_OK) return absl::OkStatus();
  return Error(kRemoteDenied, absl::StrCat("the certificate of ", endpoint().origin,
                                           " is not trusted (--remote-ca-file): ",
                                           X509_verify_cert_error_string(verdict)));
}

int TcpTransport::Connect() {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(endpoint().address.c_str(), absl::StrCat(endpoint().port).c_str(), &hints,
                  &found) != 0) {
    return AVERROR(EADDRNOTAVAIL);
  }
  const std::unique_ptr<addrinfo, media::FreeByValue<freeaddrinfo>> place(found);
  socket_.Reset(socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket_.valid() ||
      (connect(socket_.get(), place->ai_addr, place->ai_addrlen) != 0 && errno != EINPROGRESS)) {
    return AVERROR(errno);
  }
  if (const int waited = Await(POLLOUT); waited < 0) return waited;
  int error = 0;
  socklen_t size = sizeof error;
  return AVERROR(getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error
                                                                                     : errno);
}

int TcpTransport::StartTls() {
  const std::unique_ptr<SSL_CTX, media::FreeByValue<SSL_CTX_free>> context(
      SSL_CTX_new(TLS_client_method()));
  if (!context || !TrustAuthorities(endpoint().authorities, *context)) return AVERROR(ENOMEM);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  // A live stream has no end that a cut could hide.
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  session_.reset(SSL_new(context.get()));
  if (!session_ || SSL_set_fd(session_.get(), socket_.get()) != 1 ||
      SSL_set_min_proto_version(session_.get(), TLS1_2_VERSION) != 1 ||
      !ExpectHost(endpoint().host, *session_)) {
    return AVERROR(ENOMEM);
  }
  return Complete(POLLOUT, [&] { return SSL_connect(session_.get()); });
}

int TcpTransport::Await(short events) const {
  for (pollfd interest{socket_.get(), events}; !ShouldStop();) {
    const int ready = poll(&interest, 1, kTcpPollMilliseconds);
    if (ready > 0) return 0;
    if (ready < 0 && errno != EINTR) return AVERROR(errno);
  }
  return AVERROR_EXIT;
}

}  // namespace transcoded::channel
