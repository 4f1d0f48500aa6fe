#pragma once

#include <functional>
#include <optional>

#include "server/channel/hls/playlist.h"
#include "server/common/remote/http_client.h"

namespace transcoded::channel {

// Fetches what a live source needs, and gives up on a silent server sooner than a job would. No
// failure quotes more of a URL than its origin. Used by one thread.
class LiveHttpClient {
 public:
  using Receiver = std::function<absl::Status(const remote::HttpReply&, absl::string_view)>;

  // `network` must outlive it.
  LiveHttpClient(const remote::NetworkOptions& network, remote::Interrupt interrupt);

  // Passes the body on as it comes. Returns where it came from, after any redirects.
  absl::StatusOr<UrlParts> Get(const UrlParts& url, std::optional<HlsResource::Range> range,
                               const Receiver& receiver);

  struct Body {
    std::string bytes;
    UrlParts url;
  };
  absl::StatusOr<Body> GetWhole(const UrlParts& url, size_t most_bytes,
                                std::optional<HlsResource::Range> range = {});

 private:
  remote::HttpClient client_;
  std::string origin_;
  Micros last_heard_{0};
};

inline constexpr size_t kLargestPlaylist = 16 << 20;

absl::Status TooLarge(const UrlParts& url, size_t most_bytes);

}  // namespace transcoded::channel
