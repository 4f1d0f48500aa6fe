#include "server/channel/rtsp/rtsp_puller.h"

#include <algorithm>

#include "base/status_macros.h"
#include "server/channel/links.h"
#include "server/channel/rtsp/rtsp_session.h"
#include "server/common/remote/authorities.h"
#include "server/common/remote/encoding.h"

namespace transcoded::channel {
namespace {

constexpr int kMostRtspRedirects = 10;
constexpr int kUsualSessionSeconds = 60;

// Escapes spaces, accents and control characters. What is escaped already stays so.
std::string ForRequestLine(absl::string_view uri) {
  return remote::PercentEncode(uri, "%/:@!$&'()*+,;=?[]");
}

std::string RtspUriOf(const UrlParts& url) {
  return ForRequestLine(
      absl::StrCat(url.Origin(), url.path, url.query.empty() ? "" : "?", url.query));
}

// Servers expect a relative one to be appended, even after a query. An absolute one may name
// another host, as a camera behind a router does, but it is only a name on this connection.
std::string ControlUri(const std::string& base, absl::string_view control) {
  if (control.empty() || control == "*") return base;
  if (!SchemeOf(control).empty()) return ForRequestLine(control);
  const bool joined = base.ends_with('/') || control.front() == '?' || control.front() == '/';
  return absl::StrCat(base, joined ? "" : "/", ForRequestLine(control));
}

// The server's own words may quote the path.
absl::Status CheckRtspReply(const RtspMessage& reply, const UrlParts& url) {
  const auto failure = [&](Reason reason, absl::string_view words) {
    return Error(reason, absl::StrCat(url.Origin(), " ", words, " (RTSP ", reply.status, ")"));
  };
  switch (reply.status) {
    case 200:
      return absl::OkStatus();
    case 401:
    case 403:
      return failure(kRemoteDenied, url.user_info.empty() ? "needs a user and a password"
                                                          : "refused the user or the password");
    case 404:
      return failure(kRemoteUnavailable, "has no such stream");
    case 453:
      return failure(kRemoteUnavailable, "has too many viewers");
    case 461:
      return failure(kRemoteUnavailable, "will not send its media over TCP");
    default:
      return failure(kRemoteUnavailable, "refused the request");
  }
}

// Sets a described stream up, and plays it.
class RtspSetup {
 public:
  RtspSetup(RtspConnection connection, const UrlParts& url, const RtspMessage& description,
            SourceNotes& notes)
      : connection_(std::move(connection)),
        url_(url),
        notes_(notes),
        sdp_(ReadSdp(description.body)) {
    base_ = description.Header("content-base");
    if (base_.empty()) base_ = description.Header("content-location");
    base_ = SchemeOf(base_).empty() ? RtspUriOf(url) : ForRequestLine(base_);
  }

  absl::StatusOr<std::unique_ptr<media::ByteSource>> Play(const std::string& keep_alive_method) {
    ASSIGN_OR_RETURN(const std::optional<std::string> video,
                     AddFirst("video", MakeVideoDepacketizer));
    if (video) return Unsupported("video", *video, "H.264 or HEVC");
    ASSIGN_OR_RETURN(const std::optional<std::string> audio,
                     AddFirst("audio", MakeAudioDepacketizer));
    if (tracks_.empty()) {
      return audio ? Unsupported("audio", *audio, "AAC or G.711")
                   : Error(kBadInput, url_.Origin() + " describes no video or audio");
    }
    const std::string uri = ControlUri(base_, sdp_.control);
    ASSIGN_OR_RETURN(const RtspMessage reply,
                     connection_.Ask("PLAY", uri, "Range: npt=0.000-\r\n"));
    RETURN_IF_ERROR(CheckRtspReply(reply, url_));
    auto session = std::make_unique<RtspSession>(
        std::move(connection_), std::move(tracks_),
        RtspSession::KeepAlive{keep_alive_method, uri,
                               Micros(std::chrono::seconds(session_seconds_)) / 3},
        notes_);
    ASSIGN_OR_RETURN(std::vector<const PulledTrack*> tracks, session->Begin());
    const PulledTrack lost{.parameters = media::NewParameters(), .time_base = {1, 8000}};
    lost.parameters->codec_type = AVMEDIA_TYPE_AUDIO;
    if (audio) tracks.push_back(&lost);
    return BytesOfPackets(tracks, std::move(session));
  }

 private:
  // Sets up the first track of the kind that is supported. If there are only others, it returns the
  // format of one.
  absl::StatusOr<std::optional<std::string>> AddFirst(
      absl::string_view kind, std::unique_ptr<Depacketizer> (*make)(const SdpMedia&)) {
    // Some cameras say "sendonly" of all their tracks, meaning themselves.
    const bool all_send = std::ranges::all_of(sdp_.media, &SdpMedia::backchannel);
    std::optional<std::string> unsupported;
    const auto offered = [&](const SdpMedia& media) {
      return media.kind == kind && (kind != "audio" || !media.backchannel || all_send);
    };
    if (std::ranges::count_if(sdp_.media, offered) > 1) {
      notes_.Warn(plan::Warning::kTrackDropped,
                  absl::StrCat("the source's other ", kind,
                               " tracks were dropped: only one is read over RTSP"));
    }
    for (const SdpMedia& media : sdp_.media) {
      if (!offered(media)) continue;
      if (std::unique_ptr<Depacketizer> depacketizer = make(media)) {
        RETURN_IF_ERROR(SetUp(media, std::move(depacketizer)));
        return std::nullopt;
      }
      unsupported = media.encoding;
    }
    return unsupported;
  }

  absl::Status SetUp(const SdpMedia& media, std::unique_ptr<Depacketizer> depacketizer) {
    const int asked = 2 * static_cast<int>(tracks_.size());
    ASSIGN_OR_RETURN(const RtspMessage reply,
                     connection_.Ask("SETUP", ControlUri(base_, media.control),
                                     absl::StrCat("Transport: RTP/AVP/TCP;unicast;interleaved=",
                                                  asked, "-", asked + 1, "\r\n")));
    RETURN_IF_ERROR(CheckRtspReply(reply, url_));
    if (const std::string session = reply.Header("session"); !session.empty()) {
      connection_.SetSession(session.substr(0, session.find(';')));
      const int stated = NumberOr(ReadAttributes(session, ';')["timeout"], 0, kUsualSessionSeconds);
      if (stated > 0) session_seconds_ = stated;
    }
    const std::string channels = ReadAttributes(reply.Header("transport"), ';')["interleaved"];
    tracks_.push_back({std::move(depacketizer), media.payload_type,
                       NumberOr(channels.substr(0, channels.find('-')), asked, 255)});
    return absl::OkStatus();
  }

  absl::Status Unsupported(absl::string_view kind, absl::string_view format,
                           absl::string_view wanted) const {
    return Error(kBadInput, absl::StrCat("the ", kind, " of ", url_.Origin(), " is in a format (",
                                         remote::PercentEncode(format.substr(0, 20)),
                                         ") that cannot be read over RTSP: set it to ", wanted));
  }

  RtspConnection connection_;
  const UrlParts& url_;
  SourceNotes& notes_;
  Sdp sdp_;
  std::string base_;
  std::vector<RtspSession::Track> tracks_;
  int session_seconds_ = kUsualSessionSeconds;
};

class RtspPuller final : public Puller {
 public:
  RtspPuller(UrlParts url, remote::NetworkOptions network)
      : url_(std::move(url)), network_(std::move(network)) {}

  absl::StatusOr<std::unique_ptr<media::ByteSource>> Pull(Micros deadline,
                                                          const Abandoned& abandoned,
                                                          SourceNotes& notes) override {
    UrlParts url = url_;
    for (int hops = 0; hops <= kMostRtspRedirects; ++hops) {
      ASSIGN_OR_RETURN(auto transport,
                       Dial(EndpointFor(url), Transport::Direction::kReceive, deadline, abandoned));
      RtspConnection connection(std::move(transport), url);
      // A relay may first have to connect to its own source.
      connection.AllowUntil(SteadyMicros() + kFirstContactTime);
      ASSIGN_OR_RETURN(RtspMessage reply, connection.Ask("OPTIONS", RtspUriOf(url)));
      // Not every camera takes OPTIONS for a sign of life.
      const std::string keep_alive =
          absl::StrContains(reply.Header("public"), "GET_PARAMETER") ? "GET_PARAMETER" : "OPTIONS";
      // A second wrong password would bring the camera's lock nearer.
      if (!IsRedirect(reply) && reply.status != 401) {
        ASSIGN_OR_RETURN(reply,
                         connection.Ask("DESCRIBE", RtspUriOf(url), "Accept: application/sdp\r\n"));
      }
      if (!IsRedirect(reply)) {
        RETURN_IF_ERROR(CheckRtspReply(reply, url));
        return RtspSetup(std::move(connection), url, reply, notes).Play(keep_alive);
      }
      ASSIGN_OR_RETURN(url, FollowLink(url, reply.Header("location"), network_.hosts));
    }
    return Error(kRemoteDenied,
                 absl::StrCat("there are more than ", kMostRtspRedirects, " redirects"));
  }

 private:
  static bool IsRedirect(const RtspMessage& reply) {
    return reply.status / 100 == 3 && !reply.Header("location").empty();
  }

  Endpoint EndpointFor(const UrlParts& url) const {
    const bool tls = url.scheme == "rtsps";
    return {.protocol = Endpoint::Protocol::kRtsp,
            .host = url.host,
            .port = url.EffectivePort(),
            .origin = url.Origin(),
            .tls = tls,
            .authorities = tls ? remote::AuthoritiesWith(network_.ca_file) : ""};
  }

  UrlParts url_;
  remote::NetworkOptions network_;
};

}  // namespace

std::unique_ptr<Puller> MakeRtspPuller(UrlParts url, remote::NetworkOptions network) {
  return std::make_unique<RtspPuller>(std::move(url), std::move(network));
}

}  // namespace transcoded::channel
