#include "server/channel/hls/segment_feed.h"

#include <algorithm>
#include <array>
#include <thread>

#include "base/status_macros.h"
#include "codec/channel/transport.h"
#include "server/channel/links.h"

extern "C" {
#include <libavutil/aes.h>
#include <libavutil/intreadwrite.h>
}

namespace transcoded::channel {
namespace {

constexpr size_t kLargestSegment = 256 << 20;
constexpr size_t kAesBytes = 16;
constexpr int kSegmentAttempts = 3;
constexpr int kMostSkippedSegments = 2;
// A cache may answer with a playlist that is so many segments old.
constexpr int kMostStaleSegments = 2;
constexpr Micros kLeastPatienceWithPlaylist = std::chrono::seconds(6);

SegmentName NameOfSegment(const HlsSegment& segment) {
  return {segment.sequence, segment.media.link.substr(0, segment.media.link.find('?'))};
}

absl::Status DecryptSegment(const std::string& key, const std::string& stated_iv, int64_t sequence,
                            std::string& bytes) {
  const absl::Status wrong = Error(kBadInput, "a segment cannot be decrypted with its key");
  if (key.size() != kAesBytes || bytes.empty() || bytes.size() % kAesBytes != 0) return wrong;
  std::array<uint8_t, kAesBytes> iv{};
  AV_WB64(&iv[kAesBytes / 2], sequence);
  std::ranges::copy(stated_iv, iv.begin());
  const std::unique_ptr<AVAES, media::FreeByValue<av_free>> aes(media::Allocated(av_aes_alloc()));
  RETURN_IF_ERROR(media::CheckAv(
      av_aes_init(aes.get(), media::BytesOf(key).data(), 8 * kAesBytes, /*decrypt=*/1), "AES"));
  auto* data = reinterpret_cast<uint8_t*>(bytes.data());
  av_aes_crypt(aes.get(), data, data, static_cast<int>(bytes.size() / kAesBytes), iv.data(), 1);
  const size_t padding = data[bytes.size() - 1];
  if (padding == 0 || padding > kAesBytes) return wrong;
  bytes.resize(bytes.size() - padding);
  return absl::OkStatus();
}

bool MayPass(const absl::Status& failure) {
  return Is(failure, kRemoteUnavailable) || Is(failure, kRemoteDenied);
}

}  // namespace

absl::StatusOr<std::optional<FetchedSegment>> SegmentFeed::Next() {
  if (!playlist_) {
    last_growth_ = SteadyMicros();
    RETURN_IF_ERROR(Load());
  }
  for (int skipped = 0;;) {
    if (!next_) ChooseFirst();
    const HlsSegment* segment = next_ ? Listed(*next_) : nullptr;
    // One segment in hand would run out just before the next is listed.
    if (segment == nullptr || (!given_ && !playlist_->ended && Listed(*next_ + 1) == nullptr)) {
      if (playlist_->ended) return std::nullopt;
      RETURN_IF_ERROR(Reload());
      continue;
    }
    ++*next_;
    owes_discontinuity_ |= given_ && segment->after_discontinuity;
    if (segment->after_discontinuity) map_.reset();
    if (segment->gap) {
      // A live playlist may begin with some, in place of segments from before its start.
      if (given_ || playlist_->ended) {
        notes_.Warn(plan::Warning::kInputDamaged, "the source's playlist marks a segment as a gap");
      }
      continue;
    }
    absl::StatusOr<std::string> bytes = FetchWithMap(*segment);
    for (int attempt = 1; attempt < kSegmentAttempts && MayPass(bytes.status()); ++attempt) {
      RETURN_IF_ERROR(Sleep(SteadyMicros() + kRetryPause));
      bytes = FetchWithMap(*segment);
    }
    if (bytes.ok()) {
      given_ = NameOfSegment(*segment);
      return FetchedSegment{.name = *given_,
                            .bytes = *std::move(bytes),
                            .duration = segment->duration,
                            .target_duration = playlist_->target_duration,
                            .after_discontinuity = std::exchange(owes_discontinuity_, false),
                            .live = !playlist_->ended};
    }
    if (!MayPass(bytes.status())) return bytes.status();
    // A live stream goes on without it, but a finished one would pass for whole.
    if (playlist_->ended) {
      return Error(kBadInput, absl::StrCat("a segment is missing: ", bytes.status().message()));
    }
    if (++skipped > kMostSkippedSegments) return bytes.status();
    notes_.Warn(plan::Warning::kInputDamaged,
                "a segment of the source could not be fetched, and was skipped");
  }
}

absl::Status SegmentFeed::Load() {
  const Micros began = SteadyMicros();
  next_load_ = began + (playlist_ ? playlist_->target_duration / 2 : Micros(0));
  LiveHttpClient::Body body{start_.text.value_or(""), start_.url};
  if (!std::exchange(start_.text, std::nullopt)) {
    ASSIGN_OR_RETURN(body, client_.GetWhole(start_.url, kLargestPlaylist));
  }
  ASSIGN_OR_RETURN(MediaPlaylist loaded, ReadMediaPlaylist(body.bytes));
  const auto last_of = [](const MediaPlaylist& playlist) {
    return playlist.segments.empty() ? -1 : playlist.segments.back().sequence;
  };
  next_load_ = began + loaded.target_duration / 2;
  if (last_of(loaded) > (playlist_ ? last_of(*playlist_) : -1)) {
    last_growth_ = SteadyMicros();
    next_load_ = began + std::max(loaded.segments.back().duration, kRetryPause);
  }
  if (loaded.has_cues) {
    notes_.Warn(plan::Warning::kDataTrackDropped,
                "the SCTE-35 cues of the source's playlist were dropped");
  }
  playlist_ = std::move(loaded);
  base_ = std::move(body.url);
  return absl::OkStatus();
}

absl::Status SegmentFeed::Reload() {
  RETURN_IF_ERROR(Sleep(next_load_));
  const absl::Status loaded = Load();
  if (!loaded.ok() && !Is(loaded, kRemoteUnavailable)) return loaded;
  RETURN_IF_ERROR(CheckContinues());
  const Micros patience = std::max(3 * playlist_->target_duration, kLeastPatienceWithPlaylist);
  if (playlist_->ended || SteadyMicros() - last_growth_ < patience) return absl::OkStatus();
  RETURN_IF_ERROR(loaded);
  return Error(kRemoteUnavailable,
               absl::StrCat("the playlist of ", base_.Origin(), " gets no new segments"));
}

void SegmentFeed::ChooseFirst() {
  const std::vector<HlsSegment>& segments = playlist_->segments;
  if (segments.empty()) return;
  size_t first = 0;
  if (!playlist_->ended) {
    // Three segments, as players keep, but none from before a discontinuity: the variant and its
    // audio might then begin on different clocks.
    first = segments.size() - 1;
    for (Micros held = segments[first].duration;
         first > 0 && !segments[first].after_discontinuity &&
         (segments.size() - first < 3 || held < 2 * playlist_->target_duration);) {
      held += segments[--first].duration;
    }
  }
  next_ = segments[first].sequence;
  if (const HlsSegment* played = Listed(start_.played.sequence);
      played != nullptr && NameOfSegment(*played) == start_.played) {
    next_ = std::max(*next_, played->sequence + 1);
  }
}

absl::Status SegmentFeed::CheckContinues() const {
  if (!next_ || playlist_->segments.empty()) return absl::OkStatus();
  if (playlist_->segments.front().sequence > *next_) {
    return Error(kRemoteUnavailable, "the playlist has moved on past the next segment");
  }
  const int64_t behind = *next_ - 1 - playlist_->segments.back().sequence;
  if (behind <= kMostStaleSegments) return absl::OkStatus();
  return Error(kRemoteUnavailable, "the playlist has begun again");
}

const HlsSegment* SegmentFeed::Listed(int64_t sequence) const {
  const std::vector<HlsSegment>& segments = playlist_->segments;
  const int64_t index = segments.empty() ? -1 : sequence - segments.front().sequence;
  return index >= 0 && index < std::ssize(segments) ? &segments[index] : nullptr;
}

absl::StatusOr<std::string> SegmentFeed::FetchWithMap(const HlsSegment& segment) {
  if (!segment.map) return Fetch(segment.media, segment.sequence);
  if (!map_ || map_->link != segment.map->link || map_->range != segment.map->range) {
    ASSIGN_OR_RETURN(map_bytes_, Fetch(*segment.map, segment.sequence));
    map_ = *segment.map;
  }
  ASSIGN_OR_RETURN(const std::string bytes, Fetch(segment.media, segment.sequence));
  return map_bytes_ + bytes;
}

absl::StatusOr<std::string> SegmentFeed::Fetch(const HlsResource& resource, int64_t sequence) {
  if (resource.key && resource.key->link != key_link_) {
    ASSIGN_OR_RETURN(const UrlParts url, FollowLink(base_, resource.key->link, network_.hosts));
    ASSIGN_OR_RETURN(const LiveHttpClient::Body key, client_.GetWhole(url, kAesBytes));
    key_ = key.bytes;
    key_link_ = resource.key->link;
  }
  ASSIGN_OR_RETURN(const UrlParts url, FollowLink(base_, resource.link, network_.hosts));
  ASSIGN_OR_RETURN(LiveHttpClient::Body body,
                   client_.GetWhole(url, kLargestSegment, resource.range));
  if (resource.key) RETURN_IF_ERROR(DecryptSegment(key_, resource.key->iv, sequence, body.bytes));
  return std::move(body.bytes);
}

absl::Status SegmentFeed::Sleep(Micros until) const {
  while (SteadyMicros() < until) {
    RETURN_IF_ERROR(interrupt_());
    std::this_thread::sleep_for(std::min(until - SteadyMicros(), kRetryPause / 2));
  }
  return interrupt_();
}

}  // namespace transcoded::channel
