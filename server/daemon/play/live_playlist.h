#pragma once

// Low-latency HLS as a server sees it (RFC 8216bis, 6.2.5.2): how far a media playlist has come,
// and what a request waits for. It is pure.

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/seconds.h"

namespace transcoded::play {

// The values of a request's _HLS_msn and _HLS_part, as they were sent.
struct DeliveryDirectives {
  std::optional<std::string> msn;
  std::optional<std::string> part;
};

// A segment, by its media sequence number, or one of its parts.
struct PlaylistPosition {
  int64_t segment = 0;
  std::optional<int64_t> part;

  static absl::StatusOr<PlaylistPosition> Parse(const DeliveryDirectives& directives);
};

struct LiveEdge {
  // Any text will do: a multivariant playlist is neither live nor able to block.
  static LiveEdge Of(absl::string_view playlist);

  bool Lists(const PlaylistPosition& position) const;
  bool IsTooFarAhead(const PlaylistPosition& position) const;

  // It is a media playlist, and has no EXT-X-ENDLIST.
  bool live = false;
  bool can_block = false;
  Seconds target_duration = 0;
  // Zero when it has no parts.
  Seconds part_target = 0;
  // The number of the segment that is being made, and how many parts of it are listed.
  int64_t open_segment = 0;
  int64_t open_parts = 0;
  // How many parts of the segment before it are listed.
  int64_t closed_parts = 0;
  // The URI of the part that is announced to come next. May be empty.
  std::string hinted_part;
};

}  // namespace transcoded::play
