#pragma once

#include <poll.h>

#include <array>
#include <memory>
#include <string>

#include "server/gateway/refusal_log.h"
#include "server/gateway/route.h"
#include "server/gateway/rtmp/server_session.h"

namespace transcoded::gateway {

// Moves one RTMP sender's bytes between its socket, its session and its channel, and never waits.
// While the channel has no room it reads nothing, so TCP holds that one sender back.
class RtmpConnection {
 public:
  RtmpConnection(UniqueFd socket, std::string address, const RouteTable& routes,
                 RefusalLog& refusals);
  RtmpConnection(const RtmpConnection&) = delete;
  RtmpConnection& operator=(const RtmpConnection&) = delete;

  // The sender's, and the channel's.
  std::array<pollfd, 2> Interests() const;
  // Takes what poll said of those. Call it also when nothing is ready, several times a second.
  // Returns false when the connection is over.
  bool Step(short sender_events, short channel_events);

  const std::string& address() const { return address_; }
  bool admitted() const { return relay_ != nullptr; }
  // It has given a right key, and waits for that key's last sender to go.
  bool awaits_turn() const { return has_right_key_ && !admitted(); }

 private:
  bool WantsInput() const;
  void Receive();
  void AnswerPublish();
  void SendReplies();
  // Returns false if the channel has closed the connection.
  bool Forward();
  void End(const absl::Status& why);

  const UniqueFd socket_;
  const std::string address_;
  const RouteTable& routes_;
  RefusalLog& refusals_;
  rtmp::ServerSession session_;
  // By when it must be admitted.
  Seconds deadline_;
  bool has_right_key_ = false;
  std::unique_ptr<Relay> relay_;
  std::string replies_;
  std::string flv_;
  // The end of `flv_`.
  absl::string_view unforwarded_;
  // It has closed its side, though bytes may remain to be read.
  bool has_left_ = false;
  bool ended_ = false;
};

}  // namespace transcoded::gateway
