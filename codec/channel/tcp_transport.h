#pragma once

#include <memory>

#include "base/unique_fd.h"
#include "codec/channel/transport.h"

struct ssl_st;

namespace transcoded::channel {

// A bare connection to the endpoint's address. With TLS, the server must prove to one of the
// endpoint's authorities that it is the endpoint's host.
class TcpTransport final : public Transport {
 public:
  using Transport::Transport;

  int Open(Direction direction) override;
  int Read(std::span<uint8_t> buffer) override;
  int Write(media::Bytes bytes) override;

  // REMOTE_DENIED, with the reason, if Open failed over the server's certificate.
  absl::Status CheckCertificate() const;

 private:
  struct FreeSession {
    void operator()(ssl_st* session) const;
  };

  int Connect();
  int StartTls();
  int Await(short events) const;
  // Repeats a call of the socket or of the session until it need not wait.
  template <class Call>
  int Complete(short events, const Call& call);

  UniqueFd socket_;
  std::unique_ptr<ssl_st, FreeSession> session_;
};

}  // namespace transcoded::channel
