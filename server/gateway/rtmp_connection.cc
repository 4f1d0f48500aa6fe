#include "server/gateway/rtmp_connection.h"

#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include "base/errors.h"

namespace transcoded::gateway {
namespace {

using SessionState = rtmp::ServerSession::State;

constexpr Seconds kTimeToAsk = 10;
// An encoder that reconnects at once is then not refused for its own dead connection.
constexpr Seconds kTimeToAwaitTurn = kSilenceBeforeTakeover + 1;
constexpr size_t kRtmpReadBytes = 64 << 10;
constexpr size_t kMostUnsentReplies = 64 << 10;

}  // namespace

RtmpConnection::RtmpConnection(UniqueFd socket, std::string address, const RouteTable& routes,
                               RefusalLog& refusals)
    : socket_(std::move(socket)),
      address_(std::move(address)),
      routes_(routes),
      refusals_(refusals),
      deadline_(SteadyNow() + kTimeToAsk) {}

bool RtmpConnection::WantsInput() const {
  return !ended_ && unforwarded_.empty() && session_.state() != SessionState::kAsking;
}

std::array<pollfd, 2> RtmpConnection::Interests() const {
  const auto events = static_cast<short>(POLLRDHUP | (WantsInput() ? POLLIN : 0) |
                                         (replies_.empty() ? 0 : POLLOUT));
  // A closed socket is always ready.
  return {pollfd{has_left_ && !WantsInput() ? -1 : socket_.get(), events},
          admitted() ? relay_->interest(!unforwarded_.empty()) : pollfd{-1}};
}

bool RtmpConnection::Step(short sender_events, short channel_events) {
  if ((channel_events & (POLLHUP | POLLERR)) != 0) return false;
  has_left_ |= (sender_events & (POLLRDHUP | POLLHUP | POLLERR)) != 0;
  if (sender_events != 0 && WantsInput()) Receive();
  if (session_.state() == SessionState::kAsking) AnswerPublish();
  ended_ |= session_.state() == SessionState::kEnded;
  SendReplies();
  if (!admitted()) {
    if (!ended_ && !awaits_turn() && SteadyNow() > deadline_) {
      End(Error(kBadInput, "it did not ask to publish in time"));
    }
    return !ended_;
  }
  if (has_left_ || ended_) relay_->GiveUpTurn();
  if (!unforwarded_.empty()) relay_->NoteActivity();
  return Forward() && !relay_->IsReplaced() && !(ended_ && unforwarded_.empty());
}

void RtmpConnection::Receive() {
  std::array<char, kRtmpReadBytes> buffer;
  const ssize_t size = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size <= 0) {
    ended_ = size == 0 || (errno != EAGAIN && errno != EINTR);
    return;
  }
  if (admitted()) relay_->NoteActivity();
  const absl::Status status = session_.Receive({buffer.data(), static_cast<size_t>(size)});
  if (!status.ok()) End(status);
}

void RtmpConnection::AnswerPublish() {
  const std::shared_ptr<Route> route = routes_.FindRtmp(session_.application(), session_.key());
  if (route == nullptr) {
    session_.Refuse("No channel has that application and stream key.");
    return End(Error(kBadInput, "no channel has its application and stream key"));
  }
  if (!std::exchange(has_right_key_, true)) deadline_ = SteadyNow() + kTimeToAwaitTurn;
  absl::StatusOr<std::unique_ptr<Relay>> relay = route->Admit();
  if (relay.ok()) {
    relay_ = *std::move(relay);
    if (const absl::Status status = session_.Accept(); !status.ok()) End(status);
  } else if (SteadyNow() > deadline_) {
    session_.Refuse("That stream key is in use.");
    End(relay.status());
  }
}

void RtmpConnection::SendReplies() {
  replies_ += session_.TakeReplies();
  if (replies_.empty()) return;
  const ssize_t size =
      send(socket_.get(), replies_.data(), replies_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (size >= 0) {
    replies_.erase(0, size);
  } else if (errno != EAGAIN && errno != EINTR) {
    replies_.clear();  // What it sent before it left is still wanted.
  }
  if (replies_.size() > kMostUnsentReplies && !ended_) {
    End(Error(kBadInput, "it does not read our replies"));
  }
}

bool RtmpConnection::Forward() {
  if (unforwarded_.empty()) {
    flv_ = session_.TakeFlv();
    unforwarded_ = flv_;
  }
  return relay_->Write(unforwarded_);
}

void RtmpConnection::End(const absl::Status& why) {
  ended_ = true;
  refusals_.Add(address_, why.message());
}

}  // namespace transcoded::gateway
