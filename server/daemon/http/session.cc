#include "server/daemon/http/session.h"

#include <httplib.h>

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/http/body.h"
#include "server/daemon/http/credentials.h"
#include "server/daemon/http/error_response.h"

namespace transcoded::http {
namespace {

// For a TLS handshake, and for a request's line and headers.
constexpr Seconds kHeadTimeout = 10;
// Longer than proxies keep an idle connection, so that they never reuse one that we are closing.
constexpr Seconds kIdleTimeout = 75;
// httplib would keep a line of any length in memory.
constexpr size_t kMaxHeadBytes = 64 << 10;
constexpr size_t kFilePieceBytes = 256 << 10;

// Each version of httplib asks for some of these. None matters, since a Connection does the
// waiting. NOLINTBEGIN(modernize-use-override)
class StreamOfAnyVersion : public httplib::Stream {
 public:
  bool is_readable() const { return true; }
  bool is_writable() const { return true; }
  bool wait_readable() const { return true; }
  bool wait_writable() const { return true; }
  time_t duration() const { return 0; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
};
// NOLINTEND(modernize-use-override)

class ConnectionStream final : public StreamOfAnyVersion {
 public:
  explicit ConnectionStream(Connection& connection) : connection_(connection) {}

  // httplib may read so many bytes more.
  void Allow(size_t bytes) { allowed_ = bytes; }
  // Keeps a copy of what is read from the one call until the other.
  void BeginHead() { head_.emplace(); }
  std::string EndHead() { return std::exchange(head_, std::nullopt).value_or(""); }
  // The first failure to read or write.
  const absl::Status& status() const { return status_; }

  ssize_t read(char* to, size_t size) override {
    if (allowed_ == 0 || !status_.ok()) return -1;
    const absl::StatusOr<size_t> got = connection_.Read(to, std::min(size, allowed_));
    status_ = got.status();
    if (!got.ok()) return -1;
    allowed_ -= *got;
    if (head_) head_->append(to, *got);
    return static_cast<ssize_t>(*got);
  }

  ssize_t write(const char* bytes, size_t size) override {
    const absl::Status written = connection_.Write({bytes, size});
    status_.Update(written);
    return written.ok() ? static_cast<ssize_t>(size) : -1;
  }

  socket_t socket() const override { return connection_.socket(); }

 private:
  Connection& connection_;
  size_t allowed_ = 0;
  std::optional<std::string> head_;
  absl::Status status_;
};

// Of a head that httplib has accepted. Its own values are percent-decoded, which spoils a token.
std::map<std::string, std::string> HeadersOf(absl::string_view head) {
  std::map<std::string, std::string> headers;
  for (const absl::string_view line : absl::StrSplit(head.substr(head.find('\n') + 1), "\r\n")) {
    const size_t colon = line.find(':');
    if (colon == absl::string_view::npos) continue;
    const absl::string_view value = absl::StripAsciiWhitespace(line.substr(colon + 1));
    const auto [entry, is_new] =
        headers.emplace(absl::AsciiStrToLower(line.substr(0, colon)), value);
    if (!is_new) absl::StrAppend(&entry->second, ", ", value);
  }
  return headers;
}

// Older versions of httplib keep only what follows a value's last '='.
httplib::Params QueryOf(absl::string_view target) {
  using Halves = std::pair<absl::string_view, absl::string_view>;
  const Halves path_and_query = absl::StrSplit(target, absl::MaxSplits('?', 1));
  httplib::Params query;
  for (const absl::string_view pair :
       absl::StrSplit(path_and_query.second, '&', absl::SkipEmpty())) {
    const auto [name, value] = Halves(absl::StrSplit(pair, absl::MaxSplits('=', 1)));
    httplib::detail::parse_query_text(
        absl::StrCat(name, "=", absl::StrReplaceAll(value, {{"=", "%3D"}})), query);
  }
  return query;
}

// Unset for a chunked body. A proxy could find another end to a body that is not framed plainly.
absl::StatusOr<std::optional<int64_t>> BodySizeOf(const Request& request) {
  for (const auto& [name, value] : request.headers) {
    if ((name + value).find_first_of("\r\n") != std::string::npos) {
      return Error(kInvalidSpec, "each header must end with CR LF");
    }
  }
  const bool has_length = request.headers.contains("content-length");
  if (request.headers.contains("transfer-encoding")) {
    if (!has_length && absl::EqualsIgnoreCase(request.Header("transfer-encoding"), "chunked")) {
      return std::nullopt;
    }
    return Error(kInvalidSpec, "Transfer-Encoding must be chunked, with no Content-Length");
  }
  const std::string length = has_length ? request.Header("content-length") : "0";
  int64_t size = 0;
  if (std::ranges::all_of(length, absl::ascii_isdigit) && absl::SimpleAtoi(length, &size)) {
    return size;
  }
  return Error(kInvalidSpec, "Content-Length must be one number");
}

// One connection's use of httplib, which parses heads and writes responses.
class Session final : public httplib::Server {
 public:
  Session(Connection& connection, Seconds client_timeout,
          const std::function<Response(Request&)>& answer)
      : connection_(connection), client_timeout_(client_timeout), answer_(answer) {
    // httplib sends no body unless it seems to be listening. It does not use the socket.
    svr_sock_ = connection.socket();
    Get("/", [this](const httplib::Request&, httplib::Response& out) { Answer(out); });
    set_error_handler(HandlerWithResponse(std::bind_front(&Session::ExplainRefusal, this)));
    set_post_routing_handler(
        [this](const httplib::Request&, httplib::Response& out) { CorrectHeaders(out); });
  }

  void Run() {
    for (Seconds idle = kHeadTimeout;; idle = kIdleTimeout) {
      connection_.LimitWaiting(idle);
      if (!connection_.AwaitData().ok()) return;
      connection_.LimitWaiting(kHeadTimeout);
      stream_.Allow(kMaxHeadBytes);
      stream_.BeginHead();
      const bool sent = Process(*this);
      const bool reusable = IsReusable();
      exchange_ = {};
      if (!sent) return;
      if (!reusable) return connection_.Linger();
    }
  }

 private:
  struct Exchange {
    Request request;
    absl::Status framing;
    std::optional<Response> response;
    bool chunks_understood = false;
    bool keep_alive = false;
    bool body_unread = false;
  };

  // A template, because the arguments depend on httplib's version.
  template <typename Self>
  static bool Process(Self& self) {
    bool closed = false;
    const std::function<void(httplib::Request&)> adopt = std::bind_front(&Session::Adopt, &self);
    if constexpr (requires { self.process_request(self.stream_, false, closed, adopt); }) {
      return self.process_request(self.stream_, false, closed, adopt);
    } else {
      return self.process_request(self.stream_, "", 0, "", 0, false, closed, adopt);
    }
  }

  // Takes the parsed head, and leaves httplib only what it needs to frame the answer. It would
  // otherwise parse forms, cut ranges, compress, and invite bodies that are going to be refused.
  void Adopt(httplib::Request& parsed) {
    Request& request = exchange_.request;
    request.method = parsed.method;
    request.path = std::exchange(parsed.path, "/");
    const httplib::Params query = QueryOf(parsed.target);
    request.query = {query.begin(), query.end()};
    request.headers = HeadersOf(stream_.EndHead());
    parsed.headers.clear();
    for (const auto& [first, last] : std::exchange(parsed.ranges, {})) {
      request.ranges.push_back({first, last});
    }
    request.encrypted = connection_.tls() != nullptr;
    request.credentials = CredentialsOf(request.Header("authorization"), connection_.tls());
    request.interruption = [this] { return connection_.Interruption(); };

    const absl::StatusOr<std::optional<int64_t>> size = BodySizeOf(request);
    exchange_.framing = size.status();
    request.body_size = size.value_or(0);
    exchange_.body_unread = request.body_size != 0;
    exchange_.chunks_understood = parsed.version != "HTTP/1.0";
    exchange_.keep_alive =
        size.ok() && exchange_.chunks_understood &&
        !absl::StrContains(absl::AsciiStrToLower(request.Header("connection")), "close");
    if (request.method != "HEAD") parsed.method = "GET";
  }

  void Answer(httplib::Response& out) {
    connection_.RequireProgress(client_timeout_);
    exchange_.request.read_body = [this](const BodySink& sink) {
      return exchange_.body_unread ? TakeBody(sink) : absl::OkStatus();
    };
    Response& response = exchange_.response.emplace(
        exchange_.framing.ok() ? answer_(exchange_.request) : ErrorResponse(exchange_.framing));
    connection_.RequireProgress(client_timeout_);
    out.status = response.status;
    for (const auto& [name, value] : response.headers) out.set_header(name, value);
    SetBody(response, out);
  }

  absl::Status TakeBody(const BodySink& sink) {
    const Request& request = exchange_.request;
    if (const std::string coding = request.Header("content-encoding");
        !coding.empty() && coding != "identity") {
      return Error(kInvalidSpec, "the body must have no Content-Encoding");
    }
    if (exchange_.chunks_understood &&
        absl::EqualsIgnoreCase(request.Header("expect"), "100-continue")) {
      RETURN_IF_ERROR(connection_.Write("HTTP/1.1 100 Continue\r\n\r\n"));
    }
    RETURN_IF_ERROR(ReadBody(connection_, request.body_size, sink));
    exchange_.body_unread = false;
    return absl::OkStatus();
  }

  // `response` outlives what is given to httplib.
  void SetBody(Response& response, httplib::Response& out) const {
    if (response.file.valid() && response.file_size > 0) {
      out.set_content_provider(response.file_size, response.type,
                               [&response](size_t sent, size_t left, httplib::DataSink& sink) {
                                 return SendFilePiece(response, sent, left, sink);
                               });
    } else if (response.stream) {
      const auto provide = [&response](size_t /*sent*/, httplib::DataSink& sink) {
        return SendStream(response, sink);
      };
      exchange_.chunks_understood ? out.set_chunked_content_provider(response.type, provide)
                                  : out.set_content_provider(response.type, provide);
    } else if (!response.body.empty() || response.status == 200) {
      out.set_content(response.body, response.type);
    }
  }

  static bool SendFilePiece(Response& response, size_t sent, size_t left, httplib::DataSink& sink) {
    if (left == 1) response.held.clear();
    const size_t wanted = std::clamp<size_t>(left - 1, 1, kFilePieceBytes);
    const auto piece = std::make_unique_for_overwrite<char[]>(wanted);
    const ssize_t size = pread(response.file.get(), piece.get(), wanted,
                               response.file_offset + static_cast<int64_t>(sent));
    return size > 0 && sink.write(piece.get(), size);
  }

  static bool SendStream(const Response& response, httplib::DataSink& sink) {
    const absl::Status status = response.stream([&sink](absl::string_view bytes) {
      // To httplib, no bytes mean the end.
      if (bytes.empty() || sink.write(bytes.data(), bytes.size())) return absl::OkStatus();
      return Error(kCancelled, "the client does not take the response");
    });
    if (status.ok()) sink.done();
    return status.ok();
  }

  // Gives the usual body to a refusal of httplib's own.
  HandlerResponse ExplainRefusal(const httplib::Request& parsed, httplib::Response& out) {
    if (exchange_.response) return HandlerResponse::Unhandled;
    const_cast<httplib::Request&>(parsed).ranges.clear();
    absl::Status failure = stream_.status();
    if (Is(failure, kClientStalled)) out.status = 408;
    if (out.status == 414) failure.Update(Error(kInvalidSpec, "the URL is longer than 8 KiB"));
    if (out.status == 416) failure.Update(Error(kInvalidSpec, "the Range header is malformed"));
    failure.Update(out.status < 500 ? Error(kInvalidSpec, "the request's head is malformed")
                                    : Error(kInternal, "the request could not be answered"));
    out.set_header("Cache-Control", "no-store");
    out.set_content(ErrorJson(failure), "application/json");
    return HandlerResponse::Handled;
  }

  // Undoes what httplib assumes about connections, ranges and empty bodies.
  void CorrectHeaders(httplib::Response& out) const {
    out.headers.erase("Keep-Alive");
    out.headers.erase("Connection");
    if (!IsReusable()) out.set_header("Connection", "close");
    if (!exchange_.response || !exchange_.response->file.valid()) {
      out.headers.erase("Accept-Ranges");
    }
    if (out.status == 204 || out.status == 304) out.headers.erase("Content-Length");
  }

  // What is left of a body must never be taken for the next request.
  bool IsReusable() const {
    return exchange_.response && exchange_.keep_alive && !exchange_.body_unread &&
           stream_.status().ok() && !Is(connection_.Interruption(), kShuttingDown);
  }

  Connection& connection_;
  const Seconds client_timeout_;
  const std::function<Response(Request&)>& answer_;
  ConnectionStream stream_{connection_};
  Exchange exchange_{};
};

}  // namespace

void ServeRequests(Connection& connection, Seconds client_timeout,
                   const std::function<Response(Request&)>& answer) {
  Session(connection, client_timeout, answer).Run();
}

}  // namespace transcoded::http
