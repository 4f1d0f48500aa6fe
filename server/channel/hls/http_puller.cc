#include "server/channel/hls/http_puller.h"

#include <array>

#include "base/status_macros.h"
#include "server/channel/hls/hls_player.h"
#include "server/channel/hls/http_download.h"
#include "server/channel/links.h"

namespace transcoded::channel {
namespace {

constexpr size_t kBytesThatTellAPlaylist = 10;
constexpr Micros kLongestPlaylistDownload = std::chrono::seconds(30);

class HttpPuller final : public Puller {
 public:
  HttpPuller(UrlParts url, remote::NetworkOptions network, const plan::Limits& limits)
      : url_(std::move(url)), network_(std::move(network)), limits_(limits) {}

  absl::StatusOr<std::unique_ptr<media::ByteSource>> Pull(Micros /*deadline*/,
                                                          const Abandoned& abandoned,
                                                          SourceNotes& notes) override {
    if (player_ && !player_->failed()) return player_->Connect();
    for (size_t index = 0; player_ && index < player_->renditions(); ++index) {
      if (const SegmentName* played = player_->played(index)) played_[index] = *played;
    }
    player_.reset();
    ASSIGN_OR_RETURN(std::unique_ptr<HttpDownload> download,
                     HttpDownload::Start(url_, network_, abandoned));
    ASSIGN_OR_RETURN(const std::string start, download->Peek(kBytesThatTellAPlaylist));
    if (start.empty()) return Error(kRemoteUnavailable, url_.Origin() + " sent nothing");
    if (!BeginsPlaylist(start)) {
      if (!download->states_length()) return download;
      // It would be played again at every reconnection.
      return Error(kBadInput,
                   url_.Origin() + " sent a file, which is neither a playlist nor a live stream");
    }
    ASSIGN_OR_RETURN(std::string text, ReadPlaylist(*download));
    ASSIGN_OR_RETURN(auto readers, StartReaders(download->url(), std::move(text), notes));
    player_.emplace(std::move(readers), abandoned);
    return player_->Connect();
  }

 private:
  using Readers = std::vector<std::unique_ptr<RenditionReader>>;
  using Wanted = RenditionReader::Wanted;

  absl::StatusOr<std::string> ReadPlaylist(HttpDownload& download) const {
    std::string text;
    std::array<uint8_t, 16 << 10> buffer;
    for (const Micros end = SteadyMicros() + kLongestPlaylistDownload; SteadyMicros() < end;) {
      ASSIGN_OR_RETURN(const size_t count, download.Read(0, buffer));
      if (count == 0) return text;
      if (text.size() + count > kLargestPlaylist) return TooLarge(url_, kLargestPlaylist);
      text.append(reinterpret_cast<const char*>(buffer.data()), count);
    }
    return Error(kRemoteUnavailable, url_.Origin() + " sends its playlist too slowly");
  }

  absl::StatusOr<Readers> StartReaders(const UrlParts& base, std::string text,
                                       SourceNotes& notes) const {
    Readers readers;
    const auto add = [&](UrlParts url, std::optional<std::string> fetched, Wanted wanted,
                         const std::string& language) -> absl::Status {
      ASSIGN_OR_RETURN(
          auto reader,
          RenditionReader::Start({std::move(url), std::move(fetched), played_[readers.size()]},
                                 wanted, language, network_, limits_, notes));
      readers.push_back(std::move(reader));
      return absl::OkStatus();
    };
    const std::optional<HlsVariant> variant = ChooseVariant(text);
    if (!variant) {
      RETURN_IF_ERROR(add(base, std::move(text), Wanted::kAll, ""));
      return readers;
    }
    if (variant->has_other_audio) {
      notes.Warn(plan::Warning::kTrackDropped,
                 "the source's other audio renditions were dropped: only the default is read");
    }
    if (variant->has_subtitles) {
      notes.Warn(plan::Warning::kTrackDropped, "the source's subtitle renditions were dropped");
    }
    const bool separate = !variant->audio_link.empty();
    ASSIGN_OR_RETURN(UrlParts url, FollowLink(base, variant->link, network_.hosts));
    RETURN_IF_ERROR(
        add(url, std::nullopt, separate ? Wanted::kVideo : Wanted::kAll, variant->audio_language));
    if (!separate) return readers;
    ASSIGN_OR_RETURN(url, FollowLink(base, variant->audio_link, network_.hosts));
    RETURN_IF_ERROR(add(url, std::nullopt, Wanted::kAudio, variant->audio_language));
    return readers;
  }

  UrlParts url_;
  remote::NetworkOptions network_;
  plan::Limits limits_;
  // It outlasts a connection that ends because the stream's format changes.
  std::optional<HlsPlayer> player_;
  // How far earlier players came in the variant, and in its audio.
  std::array<SegmentName, 2> played_;
};

}  // namespace

std::unique_ptr<Puller> MakeHttpPuller(UrlParts url, remote::NetworkOptions network,
                                       const plan::Limits& limits) {
  return std::make_unique<HttpPuller>(std::move(url), std::move(network), limits);
}

}  // namespace transcoded::channel
