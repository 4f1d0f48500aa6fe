#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/common/remote/options.h"

namespace transcoded::remote {

struct HttpReply {
  int status = 0;
  std::map<std::string, std::string> headers;  // By their names in lower case.
  std::string body;                            // Its first 64 KiB, unless a receiver took it.
  UrlParts url;  // Where it came from, after any redirects. It is set once the reply is complete.

  bool succeeded() const { return status / 100 == 2; }
  // Empty when there is none.
  std::string Header(const std::string& name) const;
};

// A range of an open file, which is read with pread.
struct FileSlice {
  int fd = -1;
  int64_t offset = 0;
  int64_t size = 0;
};

struct HttpRequest {
  std::string method = "GET";
  UrlParts url;
  std::vector<std::string> headers;  // As "Name: value".
  // What a PUT or a POST sends: the slice if there is one, else the text.
  std::optional<FileSlice> slice;
  std::string text;
  // Takes the body of a reply that succeeded, in chunks. A failure ends the request, and
  // so does a reply that stays below the network's least rate.
  std::function<absl::Status(const HttpReply&, absl::string_view)> receiver;
};

// Fails unless the URL is http or https, and its host is allowed.
absl::Status CheckHttpUrl(const NetworkOptions& network, const UrlParts& url);

// REMOTE_UNAVAILABLE, for a server that sends less than the network's least rate.
absl::Status TooSlow(const NetworkOptions& network, const UrlParts& url);

// Speaks HTTP and HTTPS to allowed hosts, never through a proxy, and keeps its connections for the
// next request. One thread at a time may use it.
class HttpClient {
 public:
  // `network` must outlive it.
  HttpClient(const NetworkOptions& network, Interrupt interrupt);
  ~HttpClient();

  // One attempt, with its redirects. A reply of any status is a success here, and only
  // REMOTE_UNAVAILABLE is worth another attempt. No message quotes more of a URL than its host.
  absl::StatusOr<HttpReply> Send(const HttpRequest& request);

  const NetworkOptions& network() const { return network_; }
  const Interrupt& interrupt() const { return interrupt_; }

 private:
  struct Pool;
  class Exchange;

  const NetworkOptions& network_;
  Interrupt interrupt_;
  std::unique_ptr<Pool> pool_;
};

}  // namespace transcoded::remote
