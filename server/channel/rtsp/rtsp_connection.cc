#include "server/channel/rtsp/rtsp_connection.h"

#include <array>
#include <utility>

#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "server/channel/attributes.h"

namespace transcoded::channel {
namespace {

constexpr size_t kLongestRtspLine = 16 << 10;
constexpr int kMostRtspHeaders = 100;
constexpr int kLargestRtspBody = 256 << 10;
constexpr int kUnauthorized = 401;

}  // namespace

std::string RtspMessage::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second.front() : "";
}

absl::StatusOr<RtspMessage> RtspConnection::Ask(absl::string_view method, absl::string_view uri,
                                                absl::string_view headers) {
  for (bool asked_before = false;; asked_before = true) {
    RETURN_IF_ERROR(Send(method, uri, headers));
    RtspMessage reply;
    while (reply.status == 0) {
      ASSIGN_OR_RETURN(reply, Receive());
    }
    if (asked_before || !AcceptChallenge(reply)) return reply;
  }
}

bool RtspConnection::AcceptChallenge(const RtspMessage& reply) {
  const auto challenges = reply.headers.find("www-authenticate");
  return reply.status == kUnauthorized && challenges != reply.headers.end() &&
         login_.Accept(challenges->second);
}

absl::Status RtspConnection::Send(absl::string_view method, absl::string_view uri,
                                  absl::string_view headers) {
  std::string request = absl::StrCat(method, " ", uri, " RTSP/1.0\r\nCSeq: ", ++sequence_,
                                     "\r\nUser-Agent: transcoded\r\n", headers);
  if (!session_.empty()) absl::StrAppend(&request, "Session: ", session_, "\r\n");
  if (const std::string login = login_.Authorization(method, uri); !login.empty()) {
    absl::StrAppend(&request, "Authorization: ", login, "\r\n");
  }
  request += "\r\n";
  const int result = transport_->Write(media::BytesOf(request));
  return result < 0 ? Broken(origin_, result) : absl::OkStatus();
}

absl::StatusOr<RtspMessage> RtspConnection::Receive() {
  RtspMessage message;
  RETURN_IF_ERROR(Fill(1));
  if (received_[taken_] == '$') {
    ASSIGN_OR_RETURN(const absl::string_view frame, Take(4));
    message.channel = static_cast<uint8_t>(frame[1]);
    ASSIGN_OR_RETURN(const absl::string_view packet,
                     Take(static_cast<uint8_t>(frame[2]) << 8 | static_cast<uint8_t>(frame[3])));
    message.body = std::string(packet);
    return message;
  }
  ASSIGN_OR_RETURN(const std::string first, TakeLine());
  // Some servers end a body with a line break that they do not count.
  if (first.empty()) return message;
  if (first.starts_with("RTSP/")) {
    message.status = NumberOr(first.substr(first.find(' ') + 1, 3), 0, 999);
  }
  if (message.status == 0 && !first.ends_with(" RTSP/1.0")) return NotRtsp();
  for (int count = 0;; ++count) {
    ASSIGN_OR_RETURN(const std::string line, TakeLine());
    if (line.empty()) break;
    if (count == kMostRtspHeaders) return NotRtsp();
    const std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    message.headers[absl::AsciiStrToLower(field.first)].emplace_back(
        absl::StripAsciiWhitespace(field.second));
  }
  const std::string length = message.Header("content-length");
  const int size = length.empty() ? 0 : NumberOr(length, -1, kLargestRtspBody);
  if (size < 0) return NotRtsp();
  ASSIGN_OR_RETURN(const absl::string_view body, Take(size));
  message.body = std::string(body);
  return message;
}

absl::StatusOr<absl::string_view> RtspConnection::Take(size_t count) {
  RETURN_IF_ERROR(Fill(count));
  return absl::string_view(received_).substr(std::exchange(taken_, taken_ + count), count);
}

absl::StatusOr<std::string> RtspConnection::TakeLine() {
  for (std::string line; line.size() < kLongestRtspLine;) {
    ASSIGN_OR_RETURN(const absl::string_view next, Take(1));
    if (next[0] == '\n') return line;
    // Parts of a reply go into the next request, where these could begin a header.
    if (!absl::ascii_iscntrl(next[0])) line += next[0];
  }
  return NotRtsp();
}

absl::Status RtspConnection::Fill(size_t count) {
  while (received_.size() - taken_ < count) {
    received_.erase(0, std::exchange(taken_, 0));
    std::array<uint8_t, 16 << 10> buffer;
    const int size = transport_->Read(buffer);
    if (size <= 0) return Broken(origin_, size);
    received_.append(reinterpret_cast<const char*>(buffer.data()), size);
  }
  return absl::OkStatus();
}

absl::Status RtspConnection::NotRtsp() const {
  return Error(kRemoteUnavailable, origin_ + " sent something that is not RTSP");
}

}  // namespace transcoded::channel
