#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/url.h"
#include "codec/channel/dial.h"
#include "server/channel/rtsp/rtsp_login.h"

namespace transcoded::channel {

// A reply, a request of the server's, or a packet of RTP or RTCP between them.
struct RtspMessage {
  // Only a packet has one.
  int channel = -1;
  // Only a reply has one.
  int status = 0;
  std::map<std::string, std::vector<std::string>> headers;  // By their names in lower case.
  std::string body;

  // Empty when there is none.
  std::string Header(const std::string& name) const;
};

// Speaks RTSP 1.0 (RFC 2326) over one connection, which also carries the media. Whatever a request
// names, it goes only there. Used by one thread.
class RtspConnection {
 public:
  // `url` gives the origin, the user and the password.
  RtspConnection(std::unique_ptr<Transport> transport, const UrlParts& url)
      : transport_(std::move(transport)), origin_(url.Origin()), login_(url.user_info) {}

  const std::string& origin() const { return origin_; }
  void AllowUntil(Micros deadline) { transport_->AllowUntil(deadline); }
  void SetSession(std::string session) { session_ = std::move(session); }

  // Sends a request, logs in if it must, and returns the reply. Each of `headers` ends in CRLF.
  absl::StatusOr<RtspMessage> Ask(absl::string_view method, absl::string_view uri,
                                  absl::string_view headers = "");
  // Sends a request, whose reply Receive will give.
  absl::Status Send(absl::string_view method, absl::string_view uri,
                    absl::string_view headers = "");
  absl::StatusOr<RtspMessage> Receive();

  // Whether the reply asks for a login, and the request is worth sending again.
  bool AcceptChallenge(const RtspMessage& reply);

 private:
  // The result holds until the next call.
  absl::StatusOr<absl::string_view> Take(size_t count);
  absl::StatusOr<std::string> TakeLine();
  absl::Status Fill(size_t count);
  absl::Status NotRtsp() const;

  std::unique_ptr<Transport> transport_;
  std::string origin_;
  RtspLogin login_;
  std::string session_;
  int sequence_ = 0;
  std::string received_;
  size_t taken_ = 0;
};

}  // namespace transcoded::channel
