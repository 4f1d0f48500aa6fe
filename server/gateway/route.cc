#include "server/gateway/route.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/status_macros.h"
#include "base/system_error.h"
#include "codec/channel/gateway_link.h"

namespace transcoded::gateway {
namespace {

// Each holds a socket's worth of its sender's bytes.
constexpr int kMostUntakenConnections = 4;

absl::Status Conflict(const Route& added, const Route& present) {
  const bool srt = added.endpoint().protocol() == transcode::worker::LiveEndpoint::SRT;
  const char* key = srt ? "stream ID" : "stream key";
  const std::string why =
      added.pattern().takes_any_key() || present.pattern().takes_any_key()
          ? absl::StrCat("it is in use by another channel; to share it, each needs a ", key)
          : absl::StrCat("that ", key, " is in use by another channel");
  return Error(kInvalidSpec,
               absl::StrCat("cannot listen on ", added.endpoint().origin(), ": ", why));
}

}  // namespace

Route::Route(transcode::worker::LiveEndpoint endpoint, UniqueFd link, bool any_application)
    : endpoint_(std::move(endpoint)),
      pattern_(endpoint_.application(), endpoint_.stream()),
      any_application_(any_application),
      link_(std::move(link)) {}

absl::Status Route::CheckFree() {
  const MutexLock lock(mutex_);
  return CheckFreeLocked();
}

absl::Status Route::CheckFreeLocked() {
  if (last_heard_ && SteadyNow() - *last_heard_ < kSilenceBeforeTakeover) {
    return Error(kNoCapacity, "its channel already has a sender");
  }
  untaken_ -= channel::CountTakenConnections(link_.get());
  if (untaken_ >= kMostUntakenConnections) return Error(kNoCapacity, "its channel is not reading");
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Relay>> Route::Admit() {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckFreeLocked());
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0) {
    return SystemError(kNoCapacity, "cannot open a socket to its channel");
  }
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  if (!channel::OfferConnection(link_.get(), theirs.get())) {
    return SystemError(kNoCapacity, "cannot reach its channel");
  }
  ++untaken_;
  last_heard_ = SteadyNow();
  return std::make_unique<Relay>(shared_from_this(), ++turn_, std::move(ours));
}

Relay::~Relay() {
  GiveUpTurn();
  channel::EndConnection(socket_.get());
}

bool Relay::Write(absl::string_view& bytes) {
  if (bytes.empty()) return true;
  const ssize_t size = send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (size < 0) return errno == EAGAIN || errno == EINTR;
  bytes.remove_prefix(size);
  return true;
}

pollfd Relay::interest(bool writes) const {
  return {socket_.get(), static_cast<short>(writes ? POLLOUT : 0)};
}

void Relay::NoteActivity() {
  const MutexLock lock(route_->mutex_);
  if (route_->turn_ == turn_ && !has_left_) route_->last_heard_ = SteadyNow();
}

void Relay::GiveUpTurn() {
  const MutexLock lock(route_->mutex_);
  if (route_->turn_ != turn_) return;
  has_left_ = true;
  route_->last_heard_.reset();
}

bool Relay::IsReplaced() const {
  const MutexLock lock(route_->mutex_);
  return route_->turn_ != turn_ && !has_left_;
}

absl::Status RouteTable::Add(std::shared_ptr<Route> route) {
  const MutexLock lock(mutex_);
  for (const std::shared_ptr<Route>& present : routes_) {
    if (present->pattern().Overlaps(route->pattern())) return Conflict(*route, *present);
  }
  was_shared_ |= !routes_.empty();
  routes_.push_back(std::move(route));
  return absl::OkStatus();
}

void RouteTable::Remove(const Route& route) {
  const MutexLock lock(mutex_);
  std::erase_if(routes_, [&](const auto& present) { return present.get() == &route; });
}

void RouteTable::Sweep() {
  const MutexLock lock(mutex_);
  std::erase_if(routes_, [](const std::shared_ptr<Route>& route) {
    pollfd closing = route->closing();
    return poll(&closing, 1, /*timeout=*/0) > 0;
  });
}

std::shared_ptr<Route> RouteTable::Find(absl::string_view stream_name) const {
  const MutexLock lock(mutex_);
  const auto found = std::ranges::find_if(
      routes_, [&](const auto& route) { return route->pattern().Matches(stream_name); });
  return found != routes_.end() ? *found : nullptr;
}

std::shared_ptr<Route> RouteTable::FindRtmp(absl::string_view application,
                                            absl::string_view key) const {
  if (std::shared_ptr<Route> route = Find(RtmpStreamName(application, key))) return route;
  const MutexLock lock(mutex_);
  if (was_shared_ || routes_.empty() || !routes_.front()->any_application()) return nullptr;
  const StreamPattern key_alone("", routes_.front()->endpoint().stream());
  return key_alone.Matches(key) ? routes_.front() : nullptr;
}

std::vector<pollfd> RouteTable::Closings() const {
  const MutexLock lock(mutex_);
  std::vector<pollfd> closings;
  closings.reserve(routes_.size());
  for (const std::shared_ptr<Route>& route : routes_) closings.push_back(route->closing());
  return closings;
}

bool RouteTable::empty() const {
  const MutexLock lock(mutex_);
  return routes_.empty();
}

}  // namespace transcoded::gateway
