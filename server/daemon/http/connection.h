#pragma once

#include <openssl/ssl.h>
#include <poll.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/seconds.h"
#include "base/unique_fd.h"

namespace transcoded::http {

// A client's socket, with or without TLS, on which every wait is limited. httplib's own streams
// limit only each single read, so that a client could trickle for ever. Not thread-safe, except
// where it says so.
class Connection {
 public:
  // `stopping` becomes ready when the server stops, and must stay open for as long as this lasts.
  Connection(UniqueFd socket, pollfd stopping) : socket_(std::move(socket)), stopping_(stopping) {}

  // Sets the socket's options. With a context, the first read does the handshake.
  absl::Status Prepare(SSL_CTX* context);

  // From now on the client may keep us waiting for so long in all.
  void LimitWaiting(Seconds total);
  // The same, but each byte that passes earns a little of that time back.
  void RequireProgress(Seconds patience);

  // Waits until there is something to read. The end of the stream is a failure.
  absl::Status AwaitData();
  // Reads at least one byte.
  absl::StatusOr<size_t> Read(char* to, size_t size);
  absl::Status Write(absl::string_view bytes);

  // Closes our side, and discards what the client still sends. Closing the socket with unread bytes
  // would reset it, and the client could lose the response.
  void Linger();

  // As in Request. Thread-safe.
  absl::Status Interruption() const;
  // Makes every wait fail, now and later. Thread-safe.
  void Cut() const;

  int socket() const { return socket_.get(); }
  const SSL* tls() const { return tls_.get(); }

 private:
  // Repeats a read or write that does not block, until it has moved some bytes.
  template <typename Attempt>
  absl::StatusOr<size_t> Transfer(short direction, const Attempt& attempt);
  // What to wait for after an attempt's result. Zero when the connection is lost.
  short EventsWanted(int result, short direction) const;
  absl::Status Wait(short events);

  const UniqueFd socket_;
  const pollfd stopping_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
  std::string buffer_;
  absl::string_view unread_;  // In buffer_.
  Seconds time_left_ = 0;
  Seconds most_earned_ = 0;
};

}  // namespace transcoded::http
