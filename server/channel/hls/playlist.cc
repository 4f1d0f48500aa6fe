#include "server/channel/hls/playlist.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/channel/attributes.h"

namespace transcoded::channel {
namespace {

constexpr int64_t kLargestHlsNumber = int64_t{1} << 60;
constexpr double kLongestSegmentSeconds = 600;
constexpr size_t kMostListedSegments = 200'000;

absl::Status BadPlaylist(absl::string_view why) {
  return Error(kBadInput, absl::StrCat("the playlist ", why));
}

auto PlaylistLines(absl::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace());
}

Micros ReadSegmentSeconds(absl::string_view text) {
  double seconds = 0;
  if (!absl::SimpleAtod(text.substr(0, text.find(',')), &seconds) || !(seconds > 0)) return {};
  return Micros(static_cast<int64_t>(std::min(seconds, kLongestSegmentSeconds) * 1e6));
}

// "SIZE@OFFSET", or "SIZE" for one that begins at `next`.
absl::StatusOr<HlsResource::Range> ReadByteRange(absl::string_view text, int64_t next) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(text, '@');
  const HlsResource::Range range{
      .offset =
          parts.second.empty() ? next : NumberOr<int64_t>(parts.second, -1, kLargestHlsNumber),
      .size = NumberOr<int64_t>(parts.first, 0, INT32_MAX)};
  if (range.offset < 0 || range.size == 0) return BadPlaylist("has a malformed byte range");
  return range;
}

// Only EXT-X-DATERANGE is standard.
bool IsCueTag(absl::string_view line) {
  return absl::StartsWith(line, "#EXT-X-CUE") || absl::StartsWith(line, "#EXT-X-SCTE35") ||
         absl::StartsWith(line, "#EXT-OATCLS-SCTE35") ||
         (absl::StartsWith(line, "#EXT-X-DATERANGE") && absl::StrContains(line, "SCTE35-"));
}

class MediaPlaylistReader {
 public:
  absl::Status ReadLine(absl::string_view line) {
    if (!absl::StartsWith(line, "#")) return AddSegment(line);
    if (absl::ConsumePrefix(&line, "#EXTINF:")) {
      next_.duration = ReadSegmentSeconds(line);
    } else if (absl::ConsumePrefix(&line, "#EXT-X-TARGETDURATION:")) {
      playlist_.target_duration = std::max(playlist_.target_duration, ReadSegmentSeconds(line));
    } else if (absl::ConsumePrefix(&line, "#EXT-X-MEDIA-SEQUENCE:")) {
      if (playlist_.segments.empty())
        next_.sequence = NumberOr<int64_t>(line, 0, kLargestHlsNumber);
    } else if (absl::ConsumePrefix(&line, "#EXT-X-BYTERANGE:")) {
      ASSIGN_OR_RETURN(next_.media.range, ReadByteRange(line, range_end_));
    } else if (absl::ConsumePrefix(&line, "#EXT-X-KEY:")) {
      return ReadKey(ReadAttributes(line, ','));
    } else if (absl::ConsumePrefix(&line, "#EXT-X-MAP:")) {
      return ReadMap(ReadAttributes(line, ','));
    } else if (absl::StartsWith(line, "#EXT-X-STREAM-INF:")) {
      return BadPlaylist("of a variant lists further variants");
    }
    next_.after_discontinuity |= line == "#EXT-X-DISCONTINUITY";
    next_.gap |= line == "#EXT-X-GAP";
    playlist_.has_cues |= IsCueTag(line);
    playlist_.ended |= line == "#EXT-X-ENDLIST";
    return absl::OkStatus();
  }

  MediaPlaylist Finish() { return std::move(playlist_); }

 private:
  absl::Status AddSegment(absl::string_view link) {
    if (playlist_.segments.size() == kMostListedSegments) return BadPlaylist("is too long");
    next_.media.link = std::string(link);
    if (next_.media.range) range_end_ = next_.media.range->offset + next_.media.range->size;
    // Many a server understates it.
    playlist_.target_duration = std::max(playlist_.target_duration, next_.duration);
    playlist_.segments.push_back(std::exchange(
        next_,
        {.media = {.key = next_.media.key}, .map = next_.map, .sequence = next_.sequence + 1}));
    return absl::OkStatus();
  }

  absl::Status ReadKey(Attributes key) {
    next_.media.key = nullptr;
    if (key["method"] == "NONE") return absl::OkStatus();
    if (key["method"] != "AES-128" ||
        !(key["keyformat"].empty() || key["keyformat"] == "identity")) {
      return BadPlaylist("is encrypted with SAMPLE-AES or DRM, and only AES-128 can be read");
    }
    // It is a number, whose leading zeros may be left out.
    constexpr size_t kIvDigits = 32;
    std::string digits = key["iv"].substr(std::min<size_t>(key["iv"].size(), 2));
    if (!digits.empty()) digits.insert(0, kIvDigits - std::min(digits.size(), kIvDigits), '0');
    const std::optional<std::string> iv = BytesOfHex(digits);
    if (!iv || digits.size() > kIvDigits) return BadPlaylist("has a malformed key");
    next_.media.key = std::make_shared<HlsResource::Key>(HlsResource::Key{key["uri"], *iv});
    return absl::OkStatus();
  }

  absl::Status ReadMap(Attributes attributes) {
    HlsResource map{.link = attributes["uri"], .key = next_.media.key};
    if (attributes.contains("byterange")) {
      ASSIGN_OR_RETURN(map.range, ReadByteRange(attributes["byterange"], 0));
    }
    next_.map = std::make_shared<HlsResource>(std::move(map));
    return absl::OkStatus();
  }

  MediaPlaylist playlist_;
  HlsSegment next_;
  int64_t range_end_ = 0;
};

}  // namespace

bool BeginsPlaylist(absl::string_view start) {
  return absl::StartsWith(absl::StripPrefix(start, "\xEF\xBB\xBF"), "#EXTM3U");
}

std::optional<HlsVariant> ChooseVariant(absl::string_view text) {
  std::optional<HlsVariant> best;
  // Any video is better than audio alone.
  std::pair<bool, int64_t> best_rank;
  std::string group;
  std::optional<Attributes> variant;
  for (absl::string_view line : PlaylistLines(text)) {
    line = absl::StripAsciiWhitespace(line);
    if (absl::ConsumePrefix(&line, "#EXT-X-STREAM-INF:")) {
      variant = ReadAttributes(line, ',');
    } else if (variant && !absl::StartsWith(line, "#")) {
      const std::pair rank(variant->contains("resolution"),
                           NumberOr<int64_t>((*variant)["bandwidth"], 0, kLargestHlsNumber));
      if (!best || rank > best_rank) {
        best =
            HlsVariant{.link = std::string(line), .has_subtitles = variant->contains("subtitles")};
        best_rank = rank;
        group = (*variant)["audio"];
      }
      variant.reset();
    }
  }
  if (!best || group.empty()) return best;
  bool found = false;
  for (absl::string_view line : PlaylistLines(text)) {
    if (!absl::ConsumePrefix(&line, "#EXT-X-MEDIA:")) continue;
    Attributes audio = ReadAttributes(line, ',');
    if (audio["type"] != "AUDIO" || audio["group-id"] != group) continue;
    best->has_other_audio = found;
    if (std::exchange(found, true) && audio["default"] != "YES") continue;
    best->audio_link = audio["uri"] != best->link ? audio["uri"] : "";
    best->audio_language = audio["language"];
  }
  return best;
}

absl::StatusOr<MediaPlaylist> ReadMediaPlaylist(absl::string_view text) {
  // One that is being written in place is empty for a moment.
  if (!BeginsPlaylist(text)) return Error(kRemoteUnavailable, "the playlist lacks its #EXTM3U");
  MediaPlaylistReader reader;
  for (const absl::string_view line : PlaylistLines(text.substr(text.find('#')))) {
    RETURN_IF_ERROR(reader.ReadLine(absl::StripAsciiWhitespace(line)));
  }
  return reader.Finish();
}

}  // namespace transcoded::channel
