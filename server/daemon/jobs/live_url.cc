#include "server/daemon/jobs/live_url.h"

#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "server/common/remote/encoding.h"

namespace transcoded::jobs {
namespace {

using transcode::worker::LiveEndpoint;

constexpr size_t kShortestPassphrase = 10;
constexpr size_t kLongestPassphrase = 79;
constexpr size_t kLongestStream = 512;
constexpr size_t kLongestUrl = 8192;
constexpr int64_t kLongestLatencyMicros = 10'000'000;

absl::Status Refuse(absl::string_view why) { return Error(kInvalidSpec, why); }

absl::Status ReadSrtOption(absl::string_view name, const std::string& value, LiveEndpoint& end) {
  int64_t number = -1;
  const bool is_number = absl::SimpleAtoi(value, &number);
  if (name == "mode") {
    if (value != "listener" && value != "caller") return Refuse("SRT's mode is listener or caller");
    end.set_listens(value == "listener");
  } else if (name == "passphrase") {
    if (value.size() < kShortestPassphrase || value.size() > kLongestPassphrase) {
      return Refuse("an SRT passphrase has 10 to 79 characters");
    }
    end.set_passphrase(value);
  } else if (name == "pbkeylen") {
    if (number != 16 && number != 24 && number != 32) return Refuse("pbkeylen is 16, 24 or 32");
    end.set_key_bytes(static_cast<int>(number));
  } else if (name == "latency") {
    if (!is_number || number < 0 || number > kLongestLatencyMicros) {
      return Refuse("SRT's latency is in microseconds, and at most 10 s");
    }
    end.set_latency_us(number);
  } else if (name == "streamid") {
    end.set_stream(value);
  } else {
    // The name may be the rest of a passphrase with an '&' in it.
    return Refuse("an SRT URL takes only mode, passphrase, pbkeylen, latency and streamid");
  }
  return absl::OkStatus();
}

absl::Status ReadSrt(const UrlParts& url, absl::string_view text, LiveEndpoint& end) {
  if (url.path.size() > 1) return Refuse("an SRT URL has no path; a stream is named by streamid");
  end.set_listens(url.host.empty());
  // Stream ids commonly begin with "#!::", so a '#' does not end the query.
  const size_t query = text.find('?');
  if (query == absl::string_view::npos) return absl::OkStatus();
  for (const absl::string_view option :
       absl::StrSplit(text.substr(query + 1), '&', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> pair =
        absl::StrSplit(option, absl::MaxSplits('=', 1));
    RETURN_IF_ERROR(ReadSrtOption(pair.first, remote::PercentDecode(pair.second), end));
  }
  return absl::OkStatus();
}

absl::Status ReadRtmp(const UrlParts& url, LiveEndpoint& end) {
  end.set_listens(url.host.empty() || url.query == "listen=1" || url.query == "listen");
  const absl::string_view path = absl::StripSuffix(absl::StripPrefix(url.path, "/"), "/");
  const size_t slash = path.rfind('/');
  end.set_application(std::string(path.substr(0, slash)));
  if (slash != absl::string_view::npos) end.set_stream(std::string(path.substr(slash + 1)));
  if (end.listens()) {
    return end.tls() ? Refuse(
                           "a channel cannot listen for RTMPS: use RTMP behind a proxy that ends "
                           "TLS, or SRT with a passphrase")
                     : absl::OkStatus();
  }
  if (const size_t key = url.query.find('/'); end.stream().empty() && key != std::string::npos) {
    // As in YouTube's live2?backup=1/KEY.
    absl::StrAppend(end.mutable_application(), "?", url.query.substr(0, key));
    end.set_stream(url.query.substr(key + 1));
  } else if (!end.stream().empty() && !url.query.empty()) {
    // Services sign a key with a query.
    absl::StrAppend(end.mutable_stream(), "?", url.query);
  }
  return end.stream().empty() ? Refuse("an RTMP URL has the form rtmp://HOST/APP/KEY")
                              : absl::OkStatus();
}

absl::StatusOr<LiveEndpoint> Read(const UrlParts& url, absl::string_view text, LiveEnd which) {
  LiveEndpoint end;
  end.set_origin(url.Origin());
  end.set_port(url.EffectivePort());
  end.set_tls(url.scheme == "rtmps" || url.scheme == "rtsps" || url.scheme == "https");
  if (url.scheme == "srt") {
    end.set_protocol(LiveEndpoint::SRT);
    RETURN_IF_ERROR(ReadSrt(url, text, end));
  } else if (url.scheme == "rtmp" || url.scheme == "rtmps") {
    end.set_protocol(LiveEndpoint::RTMP);
    RETURN_IF_ERROR(ReadRtmp(url, end));
  } else if (url.scheme == "udp" && which == LiveEnd::kSource) {
    if (url.path.size() > 1 || !url.query.empty()) return Refuse("a UDP URL is udp://HOST:PORT");
    end.set_protocol(LiveEndpoint::UDP);
    end.set_listens(true);
  } else if ((url.scheme == "rtsp" || url.scheme == "rtsps") && which == LiveEnd::kSource) {
    if (HasStrayAt(text)) {
      return Refuse(
          "in an RTSP URL, write a password's '/', '?' and '#' as %2F, %3F and %23, and an '@' "
          "after the host as %40");
    }
    end.set_protocol(LiveEndpoint::RTSP);
    end.set_url(std::string(text));
  } else if ((url.scheme == "http" || url.scheme == "https") && which == LiveEnd::kSource) {
    end.set_protocol(LiveEndpoint::HTTP);
    end.set_url(std::string(text));
  } else {
    return Refuse(which == LiveEnd::kSource
                      ? "a live input's URL is rtsp(s)://, http(s)://, rtmps://, srt://, rtmp:// "
                        "or udp://"
                      : "a live output's URL is rtmps://, srt:// or rtmp://");
  }
  if (!url.user_info.empty() && end.url().empty()) {
    return Refuse("of live URLs, only RTSP and HTTP take a user and a password");
  }
  if (url.host.empty() && !end.listens()) return Refuse("the URL needs a host");
  if (end.url().size() > kLongestUrl) return Refuse("a live URL has at most 8192 bytes");
  if (end.port() == 0) return Refuse(end.origin() + " needs a port");
  if (end.stream().size() + end.application().size() > kLongestStream) {
    return Refuse("a stream's name has at most 512 bytes");
  }
  if (end.listens() && which == LiveEnd::kPush) {
    return Refuse("a live output is pushed to a host; it cannot listen");
  }
  return end;
}

// Finds where to listen. Returns whether the address is on loopback.
absl::StatusOr<bool> LookUp(const std::string& host, LiveEndpoint& end) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  int error = getaddrinfo(host.empty() ? "0.0.0.0" : host.c_str(), nullptr, &hints, &found);
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  // Senders and receivers mostly know only IPv4.
  for (addrinfo* other = found; other != nullptr; other = other->ai_next) {
    if (found->ai_family != AF_INET && other->ai_family == AF_INET) found = other;
  }
  std::array<char, NI_MAXHOST> address{};
  if (error == 0) {
    error = getnameinfo(found->ai_addr, found->ai_addrlen, address.data(), address.size(), nullptr,
                        0, NI_NUMERICHOST);
  }
  if (error != 0) {
    return Refuse(absl::StrCat("cannot find ", host, ": ", gai_strerror(error)));
  }
  end.set_address(address.data());
  if (found->ai_family == AF_INET6) {
    const in6_addr& ip = reinterpret_cast<const sockaddr_in6*>(found->ai_addr)->sin6_addr;
    end.set_multicast(IN6_IS_ADDR_MULTICAST(&ip));
    return IN6_IS_ADDR_LOOPBACK(&ip);
  }
  const in_addr_t ip = ntohl(reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_addr.s_addr);
  end.set_multicast(IN_MULTICAST(ip));
  return ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

}  // namespace

absl::StatusOr<LiveEndpoint> ResolveLiveUrl(const std::string& text, LiveEnd which,
                                            const Services& services) {
  ASSIGN_OR_RETURN(const UrlParts url, UrlParts::Parse(text));
  ASSIGN_OR_RETURN(LiveEndpoint end, Read(url, text, which));
  if (!end.listens()) {
    const remote::NetworkOptions& network = services.remote.network;
    RETURN_IF_ERROR(network.hosts.Check(url));
    end.set_host(url.host);
    end.set_ca_file(network.ca_file);
    for (const std::string& host : network.hosts.Patterns()) end.add_allowed_hosts(host);
    return end;
  }
  ASSIGN_OR_RETURN(const bool loopback, LookUp(url.host, end));
  if (!loopback && end.passphrase().empty() && !services.limits.open_listeners) {
    return Error(kHostNotAllowed,
                 absl::StrCat("anyone could send to ", end.origin(),
                              ": a listener beyond loopback needs an SRT passphrase, or the "
                              "daemon's --insecure"));
  }
  return end;
}

bool IsListenerUrl(const std::string& text) {
  const absl::StatusOr<UrlParts> url = UrlParts::Parse(text);
  const absl::StatusOr<LiveEndpoint> end =
      url.ok() ? Read(*url, text, LiveEnd::kSource) : url.status();
  return end.ok() && end->listens();
}

}  // namespace transcoded::jobs
