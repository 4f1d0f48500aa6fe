#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "server/gateway/rtmp/chunk_stream.h"
#include "server/gateway/rtmp/flv_writer.h"

namespace transcoded::rtmp {

// One connection, from the handshake to the end of the one stream that it may publish. A failure
// ends it, and its message quotes nothing that the sender wrote.
class ServerSession {
 public:
  enum class State {
    kHandshake,
    kCommands,
    // The sender has asked to publish. Nothing more is parsed until Accept or Refuse.
    kAsking,
    kPublishing,
    kEnded,
  };

  // Do not call it while the sender is asking, since what it is given then would pile up.
  absl::Status Receive(absl::string_view bytes);

  absl::Status Accept();
  void Refuse(absl::string_view description);

  State state() const { return state_; }
  // As the sender gave them. They are known once it is asking.
  const std::string& application() const { return application_; }
  const std::string& key() const { return key_; }

  // What has been made since the last call, for the sender and for the channel.
  std::string TakeReplies() { return std::exchange(replies_, {}); }
  std::string TakeFlv() { return flv_.Take(); }

 private:
  absl::Status EndOnFailure(absl::Status status);
  absl::Status Parse(absl::string_view bytes);
  // Takes the handshake's bytes from the front of `bytes`.
  absl::Status Shake(absl::string_view& bytes);
  absl::Status ReadMessages();
  absl::Status Handle(const Message& message);
  absl::Status HandleCommand(absl::string_view values, uint32_t stream);
  void AnswerConnect(double transaction);

  void SendControl(MessageType type, std::string payload);
  void SendCommand(absl::string_view name, double transaction, absl::string_view values,
                   uint32_t stream = 0);
  void SendStatus(absl::string_view level, absl::string_view code, absl::string_view description);

  State state_ = State::kHandshake;
  std::string handshake_;
  ChunkReader reader_;
  FlvWriter flv_;
  std::string replies_;
  uint32_t reply_chunk_size_ = kFirstChunkSize;
  bool connected_ = false;
  std::string application_;
  std::string key_;
  // The message stream on which it publishes.
  uint32_t stream_ = 0;
  uint64_t received_ = 0;
  uint64_t acknowledged_ = 0;
  // Zero until the sender asks for acknowledgements.
  uint32_t window_ = 0;
};

}  // namespace transcoded::rtmp
