#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/unique_fd.h"
#include "server/daemon/access/access.h"

namespace transcoded::http {

// Takes the next bytes of a body. A failure ends the transfer.
using BodySink = std::function<absl::Status(absl::string_view bytes)>;

// As a Range header gives it. -1 stands for an end that is left out.
struct ByteRange {
  int64_t first = -1;
  int64_t last = -1;
};

// It lasts until its response has been sent.
struct Request {
  std::string method;
  // Decoded, and so it may hold any byte, or "..".
  std::string path;
  std::multimap<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // By name in lower case. Repeats are joined by ", ".
  std::vector<ByteRange> ranges;
  bool encrypted = false;
  access::ClientCredentials credentials;

  // The router sets these: what the route's `{name}` or `*` matched, and who has been admitted.
  std::string argument;
  jobs::Identity client{.admin = false};

  // Unset when the body is chunked.
  std::optional<int64_t> body_size = 0;
  // Passes the whole body to the sink. Call it at most once, in the handler, on its thread.
  std::function<absl::Status(const BodySink&)> read_body;
  // CANCELLED once the client has gone, and SHUTTING_DOWN once the server is stopping. A handler
  // that waits must ask at least once a second. Any thread may call it.
  std::function<absl::Status()> interruption;

  // Empty when it is missing.
  std::string Header(const std::string& lower_case_name) const {
    const auto found = headers.find(lower_case_name);
    return found == headers.end() ? "" : found->second;
  }

  // The scheme, host and port by which the client reached the daemon.
  std::string OwnOrigin() const { return (encrypted ? "https://" : "http://") + Header("host"); }
};

// Its body is `file` if that is open, or else `stream` if that is set, or else `body`.
struct Response {
  int status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  // Cache-Control is no-store, and Content-Security-Policy allows no script, unless they are here.
  std::vector<std::pair<std::string, std::string>> headers;

  // Without its quotes. With it, If-None-Match and If-Range are honoured.
  std::string etag;

  // So many bytes from this offset, or the range of them that the client asks for. The file's own
  // position is not used. If the file turns out to be shorter, the transfer is broken off.
  UniqueFd file;
  int64_t file_size = 0;
  int64_t file_offset = 0;

  // Writes a body of unknown length, after the handler has returned. A failure breaks the transfer.
  std::function<absl::Status(const BodySink& write)> stream;

  // Released when the transfer ends, or just before a file's last byte: a client that has all of a
  // file must not find its next request refused because of these.
  std::vector<std::shared_ptr<void>> held;
};

}  // namespace transcoded::http
