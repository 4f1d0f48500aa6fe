#include "server/channel/hls/http_get.h"

#include "base/status_macros.h"
#include "codec/channel/dial.h"

namespace transcoded::channel {
namespace {

absl::Status CheckHttpReply(const remote::HttpReply& reply) {
  if (reply.succeeded()) return absl::OkStatus();
  const bool denied = reply.status == 401 || reply.status == 403;
  const bool missing = reply.status == 404 || reply.status == 410;
  return Error(denied ? kRemoteDenied : kRemoteUnavailable,
               absl::StrCat(reply.url.Origin(),
                            denied    ? " refused access: check the password or the token"
                            : missing ? " has no such stream or segment"
                                      : " refused the request",
                            " (HTTP ", reply.status, ")"));
}

}  // namespace

absl::Status TooLarge(const UrlParts& url, size_t most_bytes) {
  return Error(kInputOverLimit,
               absl::StrCat(url.Origin(), " sent a playlist, segment or key of over ", most_bytes,
                            " bytes"));
}

LiveHttpClient::LiveHttpClient(const remote::NetworkOptions& network, remote::Interrupt interrupt)
    : client_(network, [this, interrupt = std::move(interrupt)] {
        // A server that packages on demand holds the first request until it has a segment.
        const bool silent = SteadyMicros() - last_heard_ > kFirstContactTime;
        return silent ? Broken(origin_, AVERROR_EXIT) : interrupt();
      }) {}

absl::StatusOr<UrlParts> LiveHttpClient::Get(const UrlParts& url,
                                             std::optional<HlsResource::Range> range,
                                             const Receiver& receiver) {
  remote::HttpRequest request{.url = url};
  if (range) {
    request.headers.push_back(
        absl::StrCat("Range: bytes=", range->offset, "-", range->offset + range->size - 1));
  }
  request.receiver = [&](const remote::HttpReply& reply, absl::string_view bytes) {
    constexpr int kPartialContent = 206;
    if (range && reply.status != kPartialContent) {
      return Error(kBadInput, url.Origin() + " ignores the playlist's byte ranges");
    }
    absl::Status taken = receiver(reply, bytes);
    last_heard_ = SteadyMicros();
    return taken;
  };
  origin_ = url.Origin();
  last_heard_ = SteadyMicros();
  ASSIGN_OR_RETURN(remote::HttpReply reply, client_.Send(request));
  RETURN_IF_ERROR(CheckHttpReply(reply));
  return std::move(reply.url);
}

absl::StatusOr<LiveHttpClient::Body> LiveHttpClient::GetWhole(
    const UrlParts& url, size_t most_bytes, std::optional<HlsResource::Range> range) {
  Body body;
  const Receiver keep = [&](const remote::HttpReply& /*reply*/, absl::string_view bytes) {
    if (body.bytes.size() + bytes.size() > most_bytes) return TooLarge(url, most_bytes);
    body.bytes.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(body.url, Get(url, range, keep));
  return body;
}

}  // namespace transcoded::channel
