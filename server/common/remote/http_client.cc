#include "server/common/remote/http_client.h"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/common/remote/authorities.h"
#include "server/common/remote/encoding.h"
#include "server/common/system/waker.h"

namespace transcoded::remote {
namespace {

constexpr int kMaxRedirects = 10;
constexpr int kPollMilliseconds = 50;
constexpr int64_t kLargeBody = 1 << 20;
constexpr size_t kMaxKeptBody = 64 << 10;
constexpr size_t kMaxHeaderBytes = 256 << 10;

template <auto kFree>
struct CurlFree {
  void operator()(auto* handle) const { kFree(handle); }
};

absl::Status CurlFault() { return Error(kInternal, "libcurl cannot make a request"); }

// Spaces and accents, as people type them, are escaped. What is escaped already stays so.
std::string TextForCurl(const UrlParts& url) {
  return absl::StrCat(url.scheme, "://", PercentEncode(url.user_info, "%:"),
                      url.user_info.empty() ? "" : "@", url.HostAndPort(),
                      PercentEncode(url.path, "%/:@!$&'()*+,;="), url.query.empty() ? "" : "?",
                      PercentEncode(url.query, "%/:@!$&'()*+,;=?[]"));
}

bool SendsBody(const HttpRequest& request) {
  return request.method == "PUT" || request.method == "POST";
}

// The other redirects would turn a request into a GET, which would seem to succeed.
bool ShouldFollow(const HttpRequest& request, int status) {
  return status == 307 || status == 308 ||
         (request.method == "GET" && status >= 301 && status <= 303);
}

absl::StatusOr<UrlParts> CheckRedirect(const NetworkOptions& network, const UrlParts& from,
                                       const std::string& target) {
  const std::string scheme = SchemeOf(target);
  if (scheme != "https" && (scheme != "http" || from.scheme != "http")) {
    return Error(kHostNotAllowed,
                 absl::StrCat("a redirect from ", from.scheme, " to ",
                              scheme.empty() ? "another protocol" : scheme, " is not followed"));
  }
  absl::StatusOr<UrlParts> url = UrlParts::Parse(target);
  const absl::Status status = url.ok() ? network.hosts.Check(*url) : url.status();
  if (status.ok()) return url;
  return Error(kHostNotAllowed, absl::StrCat("after a redirect, ", status.message()));
}

}  // namespace

// libcurl's multi handle, which owns the connections.
struct HttpClient::Pool {
  std::string authorities;  // As PEM; empty for the host's alone. It outlives the connections.
  std::unique_ptr<CURLM, CurlFree<curl_multi_cleanup>> multi;
};

// One request to one URL, and its reply.
class HttpClient::Exchange {
 public:
  Exchange(const HttpClient& client, const HttpRequest& request, const UrlParts& url)
      : client_(client), request_(request), url_(url), easy_(curl_easy_init()) {}

  absl::StatusOr<HttpReply> Run() {
    CURLM* multi = client_.pool_->multi.get();
    if (!easy_ || !Configure() || curl_multi_add_handle(multi, easy_.get()) != CURLM_OK) {
      return CurlFault();
    }
    const absl::Cleanup remove = [&] { curl_multi_remove_handle(multi, easy_.get()); };
    ASSIGN_OR_RETURN(const CURLcode code, Drive(multi));
    RETURN_IF_ERROR(stopped_by_);
    // A server that refuses or redirects an upload may hang up right after saying why.
    if (code == CURLE_OK || heard_enough_ || reply_.status >= 300) return std::move(reply_);
    return Explain(code);
  }

  // The absolute form of the reply's Location; empty when it has none.
  std::string RedirectTarget() const {
    const char* target = nullptr;
    const CURLcode code = curl_easy_getinfo(easy_.get(), CURLINFO_REDIRECT_URL, &target);
    return code == CURLE_OK && target != nullptr ? target : "";
  }

 private:
  bool Set(CURLoption option, auto value) {
    return curl_easy_setopt(easy_.get(), option, value) == CURLE_OK;
  }

  // libcurl takes one file, and a second would replace the host's.
  bool SetAuthorities() {
    const std::string& hosts = HostAuthoritiesFile();
    std::string& pem = client_.pool_->authorities;
    if (pem.empty()) return hosts.empty() || Set(CURLOPT_CAINFO, hosts.c_str());
    curl_blob blob{pem.data(), pem.size(), CURL_BLOB_NOCOPY};
    return Set(CURLOPT_CAINFO_BLOB, &blob);
  }

  bool Configure() {
    std::vector<std::string> headers = request_.headers;
    // Asking first spares a large body from being sent in vain, but costs a round trip.
    if (BodySize() < kLargeBody) headers.emplace_back("Expect:");
    for (const std::string& header : headers) {
      curl_slist* head = curl_slist_append(headers_.get(), header.c_str());
      if (head == nullptr) return false;
      if (!headers_) headers_.reset(head);
    }
    // An empty proxy overrides the environment's. QUICK_EXIT leaves a slow name lookup behind, so
    // that a cancel need not wait for it.
    return Set(CURLOPT_URL, TextForCurl(url_).c_str()) && Set(CURLOPT_PATH_AS_IS, 1L) &&
           Set(CURLOPT_PROTOCOLS_STR, "http,https") && Set(CURLOPT_PROXY, "") &&
           Set(CURLOPT_NOSIGNAL, 1L) && Set(CURLOPT_QUICK_EXIT, 1L) &&
           Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1}) &&
           Set(CURLOPT_USERAGENT, "transcoded") && Set(CURLOPT_BUFFERSIZE, 256L << 10) &&
           Set(CURLOPT_CUSTOMREQUEST, request_.method.c_str()) &&
           Set(CURLOPT_NOBODY, long{request_.method == "HEAD"}) &&
           Set(CURLOPT_HTTPHEADER, headers_.get()) && Set(CURLOPT_ERRORBUFFER, +detail_) &&
           Set(CURLOPT_HEADERFUNCTION, OnHeader) && Set(CURLOPT_HEADERDATA, this) &&
           Set(CURLOPT_WRITEFUNCTION, OnBody) && Set(CURLOPT_WRITEDATA, this) && SetAuthorities() &&
           (!SendsBody(request_) ||
            (Set(CURLOPT_UPLOAD, 1L) && Set(CURLOPT_INFILESIZE_LARGE, curl_off_t{BodySize()}) &&
             Set(CURLOPT_READFUNCTION, OnRead) && Set(CURLOPT_READDATA, this) &&
             Set(CURLOPT_SEEKFUNCTION, OnSeek) && Set(CURLOPT_SEEKDATA, this)));
  }

  absl::StatusOr<CURLcode> Drive(CURLM* multi) {
    const double timeout = client_.network_.timeout;
    for (double last_motion = SteadyNow();;) {
      RETURN_IF_ERROR(client_.interrupt_());
      int count = 0;
      if (curl_multi_perform(multi, &count) != CURLM_OK) return CurlFault();
      if (const CURLMsg* done = curl_multi_info_read(multi, &count)) return done->data.result;
      if (std::exchange(moved_, false)) last_motion = SteadyNow();
      if (SteadyNow() - last_motion > timeout) {
        return Error(kRemoteUnavailable, absl::StrCat(url_.HostAndPort(), " was silent for ",
                                                      timeout, " s (--remote-timeout)"));
      }
      RETURN_IF_ERROR(CheckRate());
      if (curl_multi_poll(multi, nullptr, 0, kPollMilliseconds, nullptr) != CURLM_OK) {
        return CurlFault();
      }
    }
  }

  // Over periods as long as the timeout, from the reply's first byte.
  absl::Status CheckRate() {
    if (!request_.receiver || header_bytes_ == 0) return absl::OkStatus();
    const double now = SteadyNow();
    if (!measuring_since_) measuring_since_ = now;
    const NetworkOptions& network = client_.network_;
    if (now - *measuring_since_ <= network.timeout) return absl::OkStatus();
    measuring_since_ = now;
    const int64_t bytes = std::exchange(measured_bytes_, 0);
    // Silence has its own message.
    const bool slow = bytes > 0 && bytes < network.min_rate * network.timeout;
    return slow ? TooSlow(network, url_) : absl::OkStatus();
  }

  absl::Status Explain(CURLcode code) const {
    const char* detail = detail_[0] != '\0' ? detail_ : curl_easy_strerror(code);
    switch (code) {
      case CURLE_PEER_FAILED_VERIFICATION:
      case CURLE_SSL_CACERT_BADFILE:
        return Error(kRemoteDenied, absl::StrCat("the certificate of ", url_.HostAndPort(),
                                                 " is not trusted (--remote-ca-file): ", detail));
      case CURLE_PARTIAL_FILE:
      case CURLE_RECV_ERROR:
      case CURLE_SEND_ERROR:
      case CURLE_GOT_NOTHING:
        return Error(kRemoteUnavailable, absl::StrCat("the connection was cut: ", detail));
      case CURLE_URL_MALFORMAT:
        return Error(kInvalidSpec, "the URL is malformed");
      default:
        return Error(kRemoteUnavailable, detail);
    }
  }

  int64_t BodySize() const {
    return request_.slice ? request_.slice->size : std::ssize(request_.text);
  }

  static size_t OnHeader(char* data, size_t /*one*/, size_t size, void* opaque) {
    Exchange& self = *static_cast<Exchange*>(opaque);
    self.moved_ = true;
    self.measured_bytes_ += size;
    if ((self.header_bytes_ += size) > kMaxHeaderBytes) {
      self.stopped_by_ = Error(kRemoteUnavailable, "the reply's headers do not end");
      return 0;
    }
    const absl::string_view line(data, size);
    // An interim reply, such as 100 Continue, is followed by another.
    if (absl::StartsWith(line, "HTTP/")) {
      self.reply_ = {};
      const absl::string_view code = line.substr(line.find(' ') + 1, 3);
      return absl::SimpleAtoi(code, &self.reply_.status) ? size : 0;
    }
    const std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    self.reply_.headers[absl::AsciiStrToLower(field.first)] =
        std::string(absl::StripAsciiWhitespace(field.second));
    return size;
  }

  static size_t OnBody(char* data, size_t /*one*/, size_t size, void* opaque) {
    Exchange& self = *static_cast<Exchange*>(opaque);
    self.moved_ = true;
    self.measured_bytes_ += size;
    if (self.request_.receiver && self.reply_.succeeded()) {
      self.stopped_by_ = self.request_.receiver(self.reply_, {data, size});
      return self.stopped_by_.ok() ? size : 0;
    }
    std::string& body = self.reply_.body;
    self.heard_enough_ = body.size() + size > kMaxKeptBody;
    body.append(data, std::min(size, kMaxKeptBody - body.size()));
    return self.heard_enough_ ? 0 : size;
  }

  static size_t OnRead(char* buffer, size_t /*one*/, size_t room, void* opaque) {
    Exchange& self = *static_cast<Exchange*>(opaque);
    self.moved_ = true;
    const size_t wanted = std::min<size_t>(room, self.BodySize() - self.sent_);
    const std::optional<FileSlice>& slice = self.request_.slice;
    const ssize_t count = slice ? pread(slice->fd, buffer, wanted, slice->offset + self.sent_)
                                : self.request_.text.copy(buffer, wanted, self.sent_);
    if (count < 0 || (count == 0 && wanted > 0)) {
      self.stopped_by_ = SystemError(kOutputFailed, "cannot read the finished output");
      return CURL_READFUNC_ABORT;
    }
    self.sent_ += count;
    return count;
  }

  // libcurl starts again when a connection that it kept turns out to be closed.
  static int OnSeek(void* opaque, curl_off_t offset, int origin) {
    if (origin != SEEK_SET) return CURL_SEEKFUNC_CANTSEEK;
    static_cast<Exchange*>(opaque)->sent_ = offset;
    return CURL_SEEKFUNC_OK;
  }

  const HttpClient& client_;
  const HttpRequest& request_;
  const UrlParts& url_;
  char detail_[CURL_ERROR_SIZE] = {};
  std::unique_ptr<curl_slist, CurlFree<curl_slist_free_all>> headers_;
  std::unique_ptr<CURL, CurlFree<curl_easy_cleanup>> easy_;
  HttpReply reply_;
  absl::Status stopped_by_;  // Why a callback ended the exchange.
  size_t header_bytes_ = 0;
  int64_t sent_ = 0;
  std::optional<double> measuring_since_;
  int64_t measured_bytes_ = 0;
  bool moved_ = false;  // Since Drive last looked.
  bool heard_enough_ = false;
};

std::string HttpReply::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

absl::Status CheckHttpUrl(const NetworkOptions& network, const UrlParts& url) {
  if ((url.scheme != "http" && url.scheme != "https") || url.host.empty()) {
    return Error(kInvalidSpec, "the URL must begin with http://HOST or https://HOST");
  }
  return network.hosts.Check(url);
}

absl::Status TooSlow(const NetworkOptions& network, const UrlParts& url) {
  return Error(kRemoteUnavailable,
               absl::StrCat(url.HostAndPort(), " sends under ", network.min_rate,
                            " bytes a second (--remote-min-rate)"));
}

HttpClient::HttpClient(const NetworkOptions& network, Interrupt interrupt)
    : network_(network), interrupt_(std::move(interrupt)), pool_(std::make_unique<Pool>()) {
  static const bool started = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
  if (started) pool_->multi.reset(curl_multi_init());
  if (!network.ca_file.empty()) pool_->authorities = AuthoritiesWith(network.ca_file);
}

HttpClient::~HttpClient() = default;

absl::StatusOr<HttpReply> HttpClient::Send(const HttpRequest& request) {
  if (!pool_->multi) return CurlFault();
  RETURN_IF_ERROR(CheckHttpUrl(network_, request.url));
  UrlParts url = request.url;
  for (int hops = 0; hops <= kMaxRedirects; ++hops) {
    Exchange exchange(*this, request, url);
    ASSIGN_OR_RETURN(HttpReply reply, exchange.Run());
    const std::string target = exchange.RedirectTarget();
    reply.url = url;
    if (target.empty() || !ShouldFollow(request, reply.status)) return reply;
    ASSIGN_OR_RETURN(url, CheckRedirect(network_, url, target));
  }
  return Error(kRemoteDenied, absl::StrCat("there are more than ", kMaxRedirects, " redirects"));
}

}  // namespace transcoded::remote
