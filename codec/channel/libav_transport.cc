#include <sys/mman.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/unique_fd.h"
#include "codec/channel/transport.h"
#include "codec/media/ffmpeg_versions.h"

namespace transcoded::channel {
namespace {

constexpr int kUdpBufferBytes = 8 << 20;
constexpr int kTsPacketBytes = 188;

// The URL holds nothing that a client wrote but an RTMPS host's name.
std::string Configure(const Endpoint& endpoint, media::Options& options) {
  const bool ipv6 = absl::StrContains(endpoint.address, ':');
  const std::string place =
      absl::StrCat("://", ipv6 ? "[" : "", endpoint.address, ipv6 ? "]:" : ":", endpoint.port);
  if (endpoint.protocol == Endpoint::Protocol::kUdp) {
    options.Set("protocol_whitelist", "udp");
    // Without this it would listen on every address. For a group, it would name an interface.
    if (!endpoint.multicast) options.Set("localaddr", endpoint.address);
    options.Set("buffer_size", kUdpBufferBytes);
    options.Set("fifo_size", kUdpBufferBytes / kTsPacketBytes);
    options.Set("overrun_nonfatal", 1);
    return "udp" + place;
  }
  options.Set("protocol_whitelist", endpoint.tls ? "rtmps,tls,tcp" : "rtmp,tcp");
  options.Set("tcp_nodelay", 1);
  // Also ends a handshake with a peer that says nothing.
  options.Set("rw_timeout", kLongestSilence.count());
  options.Set("rtmp_app", endpoint.application);
  options.Set("rtmp_playpath", endpoint.stream);
  options.Set("rtmp_tcurl", absl::StrCat(endpoint.origin, "/", endpoint.application));
  return (endpoint.tls ? "rtmps" : "rtmp") + place;
}

class LibavTransport final : public Transport {
 public:
  using Transport::Transport;
  ~LibavTransport() override {
    Allow(std::chrono::seconds(1));
    // A peer that has gone cannot be told goodbye.
    avio_closep(&io_);
  }

  int Open(Direction direction) override {
    const bool receives = direction == Direction::kReceive;
    media::Options options;
    const std::string url = Configure(endpoint(), options);
    // A server sends these only to a player that names them.
    if (receives && media::kReadsEnhancedFlv) options.Set("rtmp_enhanced_codecs", "hvc1,av01");
    // libavformat takes authorities only from a file, and from only one.
    const UniqueFd authorities(endpoint().tls ? memfd_create("authorities", MFD_CLOEXEC) : -1);
    if (endpoint().tls) {
      const std::string& pem = endpoint().authorities;
      if (write(authorities.get(), pem.data(), pem.size()) != std::ssize(pem)) return AVERROR(EIO);
      options.Set("ca_file", absl::StrCat("/proc/self/fd/", authorities.get()));
      options.Set("tls_verify", 1);
      // This overrides the environment's.
      options.Set("http_proxy", "");
    }
    const AVIOInterruptCB interrupt{
        [](void* self) { return static_cast<LibavTransport*>(self)->ShouldStop() ? 1 : 0; }, this};
    return avio_open2(&io_, url.c_str(), receives ? AVIO_FLAG_READ : AVIO_FLAG_WRITE, &interrupt,
                      options.address());
  }

  int Read(std::span<uint8_t> buffer) override {
    return avio_read_partial(io_, buffer.data(), static_cast<int>(buffer.size()));
  }

  int Write(media::Bytes bytes) override {
    avio_write(io_, bytes.data(), static_cast<int>(bytes.size()));
    avio_flush(io_);
    return io_->error;
  }

 private:
  AVIOContext* io_ = nullptr;
};

}  // namespace

std::unique_ptr<Transport> MakeLibavTransport(const Endpoint& endpoint,
                                              std::function<bool()> abandoned) {
  return std::make_unique<LibavTransport>(endpoint, std::move(abandoned));
}

}  // namespace transcoded::channel
