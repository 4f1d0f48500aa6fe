#include "server/gateway/rtmp/server_session.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/gateway/rtmp/amf.h"
#include "server/gateway/rtmp/big_endian.h"

namespace transcoded::rtmp {
namespace {

constexpr char kRtmpVersion = 3;
constexpr size_t kHandshakePacketBytes = 1536;
// Encoders need about 4 KiB.
constexpr uint64_t kMostBytesBeforePublishing = 64 << 10;
constexpr size_t kLargestCommand = 64 << 10;

constexpr int kControlChunkStream = 2;
constexpr int kCommandChunkStream = 3;
// FFmpeg adopts it for its own chunks.
constexpr uint32_t kReplyChunkSize = 4096;
constexpr uint32_t kOfferedWindow = 5'000'000;
constexpr int kDynamicLimit = 2;
constexpr uint32_t kCreatedStream = 1;

enum UserControlEvent { kStreamBegin = 0, kPingRequest = 6, kPingResponse = 7 };

std::string StatusObject(absl::string_view level, absl::string_view code,
                         absl::string_view description) {
  return AmfObject({{"level", AmfString(level)},
                    {"code", AmfString(code)},
                    {"description", AmfString(description)}});
}

}  // namespace

absl::Status ServerSession::Receive(absl::string_view bytes) {
  return state_ == State::kEnded ? absl::OkStatus() : EndOnFailure(Parse(bytes));
}

absl::Status ServerSession::Accept() {
  state_ = State::kPublishing;
  SendControl(MessageType::kUserControl, BigEndian(kStreamBegin, 2) + BigEndian(stream_, 4));
  SendStatus("status", "NetStream.Publish.Start", "Publishing.");
  return EndOnFailure(ReadMessages());
}

void ServerSession::Refuse(absl::string_view description) {
  state_ = State::kEnded;
  SendStatus("error", "NetStream.Publish.BadName", description);
}

absl::Status ServerSession::EndOnFailure(absl::Status status) {
  if (!status.ok()) state_ = State::kEnded;
  return status;
}

absl::Status ServerSession::Parse(absl::string_view bytes) {
  received_ += bytes.size();
  if (state_ == State::kHandshake) RETURN_IF_ERROR(Shake(bytes));
  reader_.Append(bytes);
  RETURN_IF_ERROR(ReadMessages());
  if (state_ == State::kCommands && received_ > kMostBytesBeforePublishing) {
    return Error(kBadInput, "it sent too much without asking to publish");
  }
  // Only on request: a sender that has closed answers with a reset, and drops its unsent end.
  if (window_ > 0 && received_ - acknowledged_ >= window_ && state_ != State::kEnded) {
    acknowledged_ = received_;
    SendControl(MessageType::kAcknowledgement, BigEndian(received_, 4));
  }
  return absl::OkStatus();
}

// The plain handshake. A version of zero in our packet tells a sender that offers Flash's signed
// one to fall back. The sender's second packet proves nothing, and encoders fill it differently.
absl::Status ServerSession::Shake(absl::string_view& bytes) {
  constexpr size_t kFirstFlight = 1 + kHandshakePacketBytes;
  constexpr size_t kBothFlights = kFirstFlight + kHandshakePacketBytes;
  const bool answered = handshake_.size() >= kFirstFlight;
  const absl::string_view piece = bytes.substr(0, kBothFlights - handshake_.size());
  absl::StrAppend(&handshake_, piece);
  bytes.remove_prefix(piece.size());
  if (!handshake_.empty() && handshake_.front() != kRtmpVersion) {
    return Error(kBadInput, "it does not speak plain RTMP");
  }
  if (!answered && handshake_.size() >= kFirstFlight) {
    replies_.push_back(kRtmpVersion);
    replies_.append(kHandshakePacketBytes, '\0');
    replies_.append(handshake_, 1, kHandshakePacketBytes);
  }
  if (handshake_.size() == kBothFlights) state_ = State::kCommands;
  return absl::OkStatus();
}

absl::Status ServerSession::ReadMessages() {
  while (state_ == State::kCommands || state_ == State::kPublishing) {
    ASSIGN_OR_RETURN(const std::optional<Message> message, reader_.Next());
    if (!message) break;
    RETURN_IF_ERROR(Handle(*message));
  }
  return absl::OkStatus();
}

absl::Status ServerSession::Handle(const Message& message) {
  const absl::string_view payload = message.payload;
  switch (message.type) {
    case MessageType::kCommand:
      return HandleCommand(payload, message.stream);
    case MessageType::kAmf3Command:
      // In spite of its name, that is AMF0 after one more byte.
      return HandleCommand(absl::ClippedSubstr(payload, 1), message.stream);
    case MessageType::kWindowSize:
      window_ = FromBigEndian(payload.substr(0, 4));
      return absl::OkStatus();
    case MessageType::kUserControl:
      if (payload.size() == 6 && FromBigEndian(payload.substr(0, 2)) == kPingRequest) {
        SendControl(MessageType::kUserControl,
                    absl::StrCat(BigEndian(kPingResponse, 2), payload.substr(2)));
      }
      return absl::OkStatus();
    default:
      return state_ == State::kPublishing ? flv_.Write(message) : absl::OkStatus();
  }
}

absl::Status ServerSession::HandleCommand(absl::string_view values, uint32_t stream) {
  if (values.size() > kLargestCommand) return Error(kBadInput, "a command is too large");
  const std::optional<AmfValue> name = ReadAmf(values);
  if (!name) return Error(kBadInput, "a command is malformed");
  const absl::string_view command = name->text;
  if (state_ == State::kPublishing) {
    if (command == "publish") return Error(kBadInput, "it asked to publish a second stream");
    if (command == "deleteStream" || command == "closeStream") state_ = State::kEnded;
    return absl::OkStatus();
  }

  const double transaction = ReadAmf(values).value_or(AmfValue()).number;
  std::optional<AmfValue> object = ReadAmf(values);
  if (command == "connect" && object && !connected_) {
    connected_ = true;
    application_ = std::string(object->properties["app"]);
    AnswerConnect(transaction);
  } else if (!connected_ || command == "connect") {
    return Error(kBadInput, "it did not begin with one well-formed connect");
  } else if (command == "createStream") {
    SendCommand("_result", transaction, AmfNull() + AmfNumber(kCreatedStream));
  } else if (command == "publish") {
    const std::optional<AmfValue> key = ReadAmf(values);
    if (!object || !key) return Error(kBadInput, "a command is malformed");
    key_ = std::string(key->text);
    stream_ = stream;
    state_ = State::kAsking;
  } else if (command == "play") {
    stream_ = stream;
    SendStatus("error", "NetStream.Play.Failed", "This server only receives.");
    return Error(kBadInput, "it asked to play");
  } else if (transaction != 0 && command != "_result" && command != "_error") {
    // Such as releaseStream, which must not free a key for a stranger. Some encoders await this.
    SendCommand("_result", transaction, AmfNull() + AmfNull());
  }
  if (command == "FCPublish") {
    SendCommand("onFCPublish", 0,
                AmfNull() + StatusObject("status", "NetStream.Publish.Start", "Go on."));
  }
  return absl::OkStatus();
}

void ServerSession::AnswerConnect(double transaction) {
  SendControl(MessageType::kWindowSize, BigEndian(kOfferedWindow, 4));
  SendControl(MessageType::kSetPeerBandwidth,
              BigEndian(kOfferedWindow, 4) + BigEndian(kDynamicLimit, 1));
  SendControl(MessageType::kSetChunkSize, BigEndian(kReplyChunkSize, 4));
  reply_chunk_size_ = kReplyChunkSize;
  // Encoders expect the version in this form.
  const std::string server =
      AmfObject({{"fmsVer", AmfString("FMS/3,0,1,123")}, {"capabilities", AmfNumber(31)}});
  const std::string outcome = AmfObject({{"level", AmfString("status")},
                                         {"code", AmfString("NetConnection.Connect.Success")},
                                         {"description", AmfString("Connected.")},
                                         {"objectEncoding", AmfNumber(0)}});
  SendCommand("_result", transaction, server + outcome);
}

void ServerSession::SendControl(MessageType type, std::string payload) {
  replies_ += ToChunks({.type = type, .payload = std::move(payload)}, kControlChunkStream,
                       reply_chunk_size_);
}

void ServerSession::SendCommand(absl::string_view name, double transaction,
                                absl::string_view values, uint32_t stream) {
  replies_ += ToChunks({.type = MessageType::kCommand,
                        .stream = stream,
                        .payload = absl::StrCat(AmfString(name), AmfNumber(transaction), values)},
                       kCommandChunkStream, reply_chunk_size_);
}

void ServerSession::SendStatus(absl::string_view level, absl::string_view code,
                               absl::string_view description) {
  SendCommand("onStatus", 0, AmfNull() + StatusObject(level, code, description), stream_);
}

}  // namespace transcoded::rtmp
