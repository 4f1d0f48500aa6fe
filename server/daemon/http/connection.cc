#include "server/daemon/http/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cmath>

#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::http {
namespace {

constexpr int kBufferBytes = 32 << 10;
constexpr size_t kMaxWriteBytes = 1 << 20;
constexpr double kLeastBytesPerSecond = 1024;

absl::Status ClientGone() { return Error(kCancelled, "the client has closed the connection"); }
absl::Status ServerStopping() { return Error(kShuttingDown, "the daemon is stopping"); }

}  // namespace

absl::Status Connection::Prepare(SSL_CTX* context) {
  constexpr struct {
    int level, name, value;
  } kOptions[] = {{IPPROTO_TCP, TCP_NODELAY, 1},
                  // These find a client whose machine has vanished while its job waits or runs.
                  {SOL_SOCKET, SO_KEEPALIVE, 1},
                  {IPPROTO_TCP, TCP_KEEPIDLE, 60},
                  {IPPROTO_TCP, TCP_KEEPINTVL, 10},
                  {IPPROTO_TCP, TCP_KEEPCNT, 3}};
  for (const auto& [level, name, value] : kOptions) {
    if (setsockopt(socket(), level, name, &value, sizeof value) != 0) {
      return absl::ErrnoToStatus(errno, "cannot set a socket's options");
    }
  }
  if (context == nullptr) return absl::OkStatus();
  tls_.reset(SSL_new(context));
  if (!tls_ || SSL_set_fd(tls_.get(), socket()) != 1) return Error(kNoCapacity, "cannot start TLS");
  SSL_set_accept_state(tls_.get());
  return absl::OkStatus();
}

void Connection::LimitWaiting(Seconds total) {
  time_left_ = total;
  most_earned_ = 0;
}

void Connection::RequireProgress(Seconds patience) { time_left_ = most_earned_ = patience; }

template <typename Attempt>
absl::StatusOr<size_t> Connection::Transfer(short direction, const Attempt& attempt) {
  while (true) {
    ERR_clear_error();
    const int result = static_cast<int>(attempt());
    if (result > 0) {
      if (most_earned_ > 0) {
        time_left_ = std::min(most_earned_, time_left_ + result / kLeastBytesPerSecond);
      }
      return result;
    }
    const short events = EventsWanted(result, direction);
    if (events == 0) return ClientGone();
    RETURN_IF_ERROR(Wait(events));
  }
}

short Connection::EventsWanted(int result, short direction) const {
  if (!tls_) return result < 0 && (errno == EAGAIN || errno == EINTR) ? direction : 0;
  const int error = SSL_get_error(tls_.get(), result);
  return error == SSL_ERROR_WANT_READ ? POLLIN : error == SSL_ERROR_WANT_WRITE ? POLLOUT : 0;
}

absl::Status Connection::Wait(short events) {
  // A large send buffer is reported as writable only when a third of it is free. Trying again
  // sooner notices a slow reader's progress.
  constexpr Seconds kRetryWrite = 1;
  constexpr Seconds kLongestWait = 3600;
  if (time_left_ <= 0) {
    return Error(kClientStalled, "the client sent or read too slowly (--client-timeout)");
  }
  const bool writing = events == POLLOUT;
  // A response may still go out while the server stops.
  pollfd ready[] = {{socket(), events}, writing ? pollfd{.fd = -1} : stopping_};
  const Seconds longest = std::min(time_left_, writing ? kRetryWrite : kLongestWait);
  const Seconds start = SteadyNow();
  if (poll(ready, std::size(ready), static_cast<int>(std::ceil(longest * 1000))) < 0 &&
      errno != EINTR) {
    return absl::ErrnoToStatus(errno, "cannot wait for the client");
  }
  time_left_ -= SteadyNow() - start;
  return ready[1].revents != 0 ? ServerStopping() : absl::OkStatus();
}

absl::Status Connection::AwaitData() {
  if (!unread_.empty()) return absl::OkStatus();
  buffer_.resize(kBufferBytes);
  const auto receive = [this]() -> ssize_t {
    return tls_ ? SSL_read(tls_.get(), buffer_.data(), kBufferBytes)
                : recv(socket(), buffer_.data(), kBufferBytes, 0);
  };
  ASSIGN_OR_RETURN(const size_t size, Transfer(POLLIN, receive));
  unread_ = {buffer_.data(), size};
  return absl::OkStatus();
}

absl::StatusOr<size_t> Connection::Read(char* to, size_t size) {
  RETURN_IF_ERROR(AwaitData());
  const size_t copied = unread_.copy(to, size);
  unread_.remove_prefix(copied);
  return copied;
}

absl::Status Connection::Write(absl::string_view bytes) {
  const auto transmit = [&]() -> ssize_t {
    const size_t size = std::min(bytes.size(), kMaxWriteBytes);
    return tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(size))
                : send(socket(), bytes.data(), size, MSG_NOSIGNAL);
  };
  while (!bytes.empty()) {
    ASSIGN_OR_RETURN(const size_t sent, Transfer(POLLOUT, transmit));
    bytes.remove_prefix(sent);
  }
  return absl::OkStatus();
}

void Connection::Linger() {
  constexpr Seconds kLongest = 30;
  constexpr Seconds kLongestSilence = 2;
  // The notice is a courtesy, since each response shows its own end.
  if (tls_) static_cast<void>(SSL_shutdown(tls_.get()));
  tls_.reset();
  if (shutdown(socket(), SHUT_WR) != 0) return;
  for (const Seconds end = SteadyNow() + kLongest; SteadyNow() < end;) {
    unread_ = {};
    LimitWaiting(kLongestSilence);
    if (!AwaitData().ok()) return;
  }
}

absl::Status Connection::Interruption() const {
  pollfd ready[] = {{socket(), POLLRDHUP}, stopping_};
  if (poll(ready, std::size(ready), /*timeout=*/0) <= 0) return absl::OkStatus();
  return ready[1].revents != 0 ? ServerStopping() : ClientGone();
}

// It fails only when the connection is lost already.
void Connection::Cut() const { static_cast<void>(shutdown(socket(), SHUT_RDWR)); }

}  // namespace transcoded::http
