#include "codec/channel/transport.h"

#include "absl/strings/str_cat.h"

namespace transcoded::channel {

absl::StatusOr<std::unique_ptr<Transport>> MakeTransport(const Endpoint& endpoint,
                                                         std::function<bool()> abandoned) {
  if (endpoint.protocol == Endpoint::Protocol::kSrt)
    return MakeSrtTransport(endpoint, std::move(abandoned));
  return MakeLibavTransport(endpoint, std::move(abandoned));
}

absl::Status Unreachable(const Endpoint& endpoint, int result) {
  const bool srt = endpoint.protocol == Endpoint::Protocol::kSrt;
  return media::CheckAv(result == AVERROR_EXIT ? AVERROR(ETIMEDOUT) : result,
                        absl::StrCat("cannot connect to ", endpoint.origin,
                                     srt ? " (is it listening, with the same passphrase?)" : ""),
                        kRemoteUnavailable);
}

}  // namespace transcoded::channel
