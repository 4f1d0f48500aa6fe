#pragma once

// Reads HLS playlists (RFC 8216). Links are left as they are written. No failure quotes the text.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "codec/plan/units.h"

namespace transcoded::channel {

// A file, or a range of one, and how it is encrypted.
struct HlsResource {
  struct Range {
    int64_t offset = 0;
    int64_t size = 0;
    bool operator==(const Range&) const = default;
  };
  // For AES-128.
  struct Key {
    std::string link;
    std::string iv;  // 16 bytes; empty when it is the segment's sequence number.
  };

  std::string link;
  std::optional<Range> range;
  std::shared_ptr<const Key> key;
};

struct HlsSegment {
  HlsResource media;
  // The initialisation segment, if there is one.
  std::shared_ptr<const HlsResource> map;
  int64_t sequence = 0;
  Micros duration{0};
  bool after_discontinuity = false;
  // The playlist says that it is missing.
  bool gap = false;
};

struct MediaPlaylist {
  Micros target_duration = std::chrono::seconds(1);
  std::vector<HlsSegment> segments;
  bool ended = false;
  // It marks breaks for adverts.
  bool has_cues = false;
};

// The variant of the highest bandwidth, with the default rendition of its audio group.
struct HlsVariant {
  std::string link;
  // Empty when the variant has its own audio, or none.
  std::string audio_link;
  std::string audio_language;
  // What else is offered with it.
  bool has_other_audio = false;
  bool has_subtitles = false;
};

// Whether a text that begins so is a playlist. It needs the first ten bytes.
bool BeginsPlaylist(absl::string_view start);

// Unset for a media playlist.
std::optional<HlsVariant> ChooseVariant(absl::string_view text);

absl::StatusOr<MediaPlaylist> ReadMediaPlaylist(absl::string_view text);

}  // namespace transcoded::channel
