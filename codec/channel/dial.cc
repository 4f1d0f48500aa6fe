#include "codec/channel/dial.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <future>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/thread.h"
#include "codec/channel/tcp_transport.h"

namespace transcoded::channel {
namespace {

using Addresses = absl::StatusOr<std::vector<std::string>>;

// So that an address which drops everything leaves time for the next.
constexpr Micros kTimeForOneAddress = std::chrono::seconds(3);

Addresses AddressesOf(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    return Error(kRemoteUnavailable, absl::StrCat("cannot find ", host, ": ", gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, media::FreeByValue<freeaddrinfo>> owner(found);
  std::vector<std::string> addresses;
  // Senders and receivers mostly know only IPv4.
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
      std::array<char, NI_MAXHOST> text{};
      if (each->ai_family == family && getnameinfo(each->ai_addr, each->ai_addrlen, text.data(),
                                                   text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
        addresses.emplace_back(text.data());
      }
    }
  }
  return addresses;
}

// The resolver cannot be interrupted, so a slow one is left to finish on a thread of its own.
Addresses LookUpHost(const std::string& host, Micros deadline, const Abandoned& abandoned) {
  std::packaged_task<Addresses()> task([host] { return AddressesOf(host); });
  std::future<Addresses> answer = task.get_future();
  ASSIGN_OR_RETURN(std::jthread thread,
                   StartThread([task = std::move(task)]() mutable { task(); }));
  thread.detach();
  while (answer.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (abandoned() || SteadyMicros() > deadline) {
      return Error(kRemoteUnavailable,
                   absl::StrCat("cannot find ", host, ": the name server does not answer"));
    }
  }
  return answer.get();
}

absl::Status Unreachable(const Endpoint& endpoint, int result) {
  const bool answered = result != AVERROR_EXIT && result != AVERROR(ETIMEDOUT) &&
                        result != AVERROR(ECONNREFUSED) && result != AVERROR(EHOSTUNREACH) &&
                        result != AVERROR(ENETUNREACH);
  const char* hint = endpoint.protocol == Endpoint::Protocol::kSrt
                         ? " (is it listening, with the same passphrase and stream ID?)"
                     : endpoint.protocol == Endpoint::Protocol::kRtmp && answered
                         ? " (is the key right, and is there such a stream?)"
                         : "";
  return media::CheckAv(result == AVERROR_EXIT ? AVERROR(ETIMEDOUT) : result,
                        absl::StrCat("cannot connect to ", endpoint.origin, hint),
                        kRemoteUnavailable);
}

absl::StatusOr<std::unique_ptr<Transport>> DialAddress(const Endpoint& endpoint, bool bare,
                                                       Transport::Direction direction,
                                                       Micros deadline,
                                                       const Abandoned& abandoned) {
  if (bare) {
    auto transport = std::make_unique<TcpTransport>(endpoint, abandoned);
    transport->AllowUntil(deadline);
    const int result = transport->Open(direction);
    if (result >= 0) return transport;
    RETURN_IF_ERROR(transport->CheckCertificate());
    return Unreachable(endpoint, result);
  }
  ASSIGN_OR_RETURN(auto transport, MakeTransport(endpoint, abandoned));
  transport->AllowUntil(deadline);
  const int result = transport->Open(direction);
  if (result >= 0) return transport;
  return Unreachable(endpoint, result);
}

absl::StatusOr<std::unique_ptr<Transport>> DialEach(Endpoint endpoint, bool bare,
                                                    const std::vector<std::string>& addresses,
                                                    Transport::Direction direction, Micros deadline,
                                                    const Abandoned& abandoned) {
  absl::Status failure;
  for (const std::string& address : addresses) {
    endpoint.address = address;
    const bool last = &address == &addresses.back();
    auto transport = DialAddress(
        endpoint, bare, direction,
        last ? deadline : std::min(deadline, SteadyMicros() + kTimeForOneAddress), abandoned);
    if (!Is(transport.status(), kRemoteUnavailable)) return transport;
    // The first says most: the later ones are often of a family that nothing there listens on.
    failure.Update(transport.status());
    if (abandoned() || SteadyMicros() > deadline) break;
  }
  return failure.ok() ? Unreachable(endpoint, AVERROR(EADDRNOTAVAIL)) : failure;
}

// With OpenSSL, an older one takes a trusted certificate of any host.
bool LibavChecksHostNames() {
  return LIBAVFORMAT_VERSION_MAJOR >= 63 ||
         absl::StrContains(avformat_configuration(), "--enable-gnutls");
}

absl::StatusOr<std::unique_ptr<Transport>> DialRtmps(Endpoint endpoint,
                                                     const std::vector<std::string>& addresses,
                                                     Transport::Direction direction,
                                                     Micros deadline, const Abandoned& abandoned) {
  if (!LibavChecksHostNames()) {
    return Error(kInvalidSpec, "RTMPS needs a build with FFmpeg 9, or with one that has GnuTLS");
  }
  // libavformat sends and checks the name that it connects to, and tries each address itself.
  endpoint.address = endpoint.host;
  auto transport = DialAddress(endpoint, /*bare=*/false, direction, deadline, abandoned);
  if (transport.ok() || abandoned()) return transport;
  // It does not say whether the certificate was at fault, but a handshake of our own does.
  const absl::Status handshake =
      DialEach(endpoint, /*bare=*/true, addresses, direction, deadline, abandoned).status();
  return Is(handshake, kRemoteDenied) ? handshake : transport.status();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> Dial(const Endpoint& endpoint,
                                                Transport::Direction direction, Micros deadline,
                                                const Abandoned& abandoned) {
  ASSIGN_OR_RETURN(const std::vector<std::string> addresses,
                   LookUpHost(endpoint.host, deadline, abandoned));
  if (endpoint.protocol == Endpoint::Protocol::kRtmp && endpoint.tls) {
    return DialRtmps(endpoint, addresses, direction, deadline, abandoned);
  }
  return DialEach(endpoint, endpoint.protocol == Endpoint::Protocol::kRtsp, addresses, direction,
                  deadline, abandoned);
}

absl::Status Broken(const std::string& origin, int result) {
  if (result == 0 || result == AVERROR_EOF) {
    return Error(kRemoteUnavailable, origin + " closed the connection");
  }
  if (result == AVERROR_EXIT) return Error(kRemoteUnavailable, origin + " has fallen silent");
  return media::CheckAv(result, absl::StrCat("the connection to ", origin, " broke"),
                        kRemoteUnavailable);
}

}  // namespace transcoded::channel
