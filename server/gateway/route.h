#pragma once

#include <poll.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "base/seconds.h"
#include "base/unique_fd.h"
#include "server/gateway/stream_pattern.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::gateway {

// A sender that has been silent for so long gives way to another with the same key, which is
// usually the same encoder after a break in the network.
inline constexpr Seconds kSilenceBeforeTakeover = 2;

class Relay;

// One channel's place on the port, which one sender at a time may use. Thread-safe.
class Route : public std::enable_shared_from_this<Route> {
 public:
  Route(transcode::worker::LiveEndpoint endpoint, UniqueFd link, bool any_application);

  const transcode::worker::LiveEndpoint& endpoint() const { return endpoint_; }
  const StreamPattern& pattern() const { return pattern_; }
  bool any_application() const { return any_application_; }
  // Ready once the channel has gone.
  pollfd closing() const { return {link_.get(), POLLRDHUP}; }

  // Why a sender could not be admitted now.
  absl::Status CheckFree();
  // Hands a new connection to the channel. Only for a sender that has passed every check, since it
  // may replace another.
  absl::StatusOr<std::unique_ptr<Relay>> Admit();

 private:
  friend class Relay;

  absl::Status CheckFreeLocked() REQUIRES(mutex_);

  const transcode::worker::LiveEndpoint endpoint_;
  const StreamPattern pattern_;
  const bool any_application_;
  const UniqueFd link_;
  Mutex mutex_;
  // Counts the senders admitted. It is the turn of the latest.
  uint64_t turn_ GUARDED_BY(mutex_) = 0;
  // Unset when that one has left.
  std::optional<Seconds> last_heard_ GUARDED_BY(mutex_);
  // Connections that the channel has yet to take.
  int untaken_ GUARDED_BY(mutex_) = 0;
};

// Carries one sender's bytes to its channel, for which the connection ends when this is destroyed.
// Used by one thread at a time.
class Relay {
 public:
  Relay(std::shared_ptr<Route> route, uint64_t turn, UniqueFd socket)
      : route_(std::move(route)), turn_(turn), socket_(std::move(socket)) {}
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  // Takes from the front of `bytes` what the channel has room for, without waiting. Returns false
  // if the channel has closed the connection.
  bool Write(absl::string_view& bytes);
  // It also reports POLLHUP when the channel closes the connection.
  pollfd interest(bool writes) const;

  // The sender has sent something, or is being held back.
  void NoteActivity();
  // The sender has left, so another may come while the rest of this one's bytes are written.
  void GiveUpTurn();
  bool IsReplaced() const;

 private:
  const std::shared_ptr<Route> route_;
  const uint64_t turn_;
  UniqueFd socket_;
  bool has_left_ = false;
};

// The routes of a port. No sender matches two of them. Thread-safe.
class RouteTable {
 public:
  // Fails, without showing the key, if another route has it.
  absl::Status Add(std::shared_ptr<Route> route);
  void Remove(const Route& route);
  // Removes those whose channels have gone.
  void Sweep();

  // Null if there is none.
  std::shared_ptr<Route> Find(absl::string_view stream_name) const;
  // The same, but a route with `any_application` needs only its key if it has never had company.
  // After that, the sender of a channel that has gone could end up in another's.
  std::shared_ptr<Route> FindRtmp(absl::string_view application, absl::string_view key) const;
  std::vector<pollfd> Closings() const;
  bool empty() const;

 private:
  mutable Mutex mutex_;
  std::vector<std::shared_ptr<Route>> routes_ GUARDED_BY(mutex_);
  bool was_shared_ GUARDED_BY(mutex_) = false;
};

}  // namespace transcoded::gateway
