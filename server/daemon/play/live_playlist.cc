#include "server/daemon/play/live_playlist.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/errors.h"

namespace transcoded::play {
namespace {

// Few enough digits that no sum overflows.
std::optional<int64_t> DecimalInteger(absl::string_view text) {
  constexpr size_t kMostDigits = 18;
  int64_t value = 0;
  if (text.size() > kMostDigits || !std::all_of(text.begin(), text.end(), absl::ascii_isdigit) ||
      !absl::SimpleAtoi(text, &value)) {
    return std::nullopt;
  }
  return value;
}

// Without its quotes. Empty when it is missing. No name of ours has a comma.
absl::string_view AttributeOf(absl::string_view attributes, absl::string_view name) {
  for (absl::string_view attribute : absl::StrSplit(attributes, ',')) {
    if (absl::ConsumePrefix(&attribute, name) && absl::ConsumePrefix(&attribute, "="))
      return absl::StripSuffix(absl::StripPrefix(attribute, "\""), "\"");
  }
  return "";
}

}  // namespace

absl::StatusOr<PlaylistPosition> PlaylistPosition::Parse(const DeliveryDirectives& directives) {
  if (!directives.msn) return Error(kInvalidSpec, "_HLS_part needs _HLS_msn");
  const std::optional<int64_t> segment = DecimalInteger(*directives.msn);
  const std::optional<int64_t> part = DecimalInteger(directives.part.value_or(""));
  if (!segment || (directives.part && !part))
    return Error(kInvalidSpec, "_HLS_msn and _HLS_part must each be one whole number");
  return PlaylistPosition{*segment, part};
}

LiveEdge LiveEdge::Of(absl::string_view playlist) {
  LiveEdge edge;
  bool ended = false;
  for (absl::string_view line : absl::StrSplit(playlist, '\n', absl::SkipWhitespace())) {
    line = absl::StripAsciiWhitespace(line);
    if (!absl::StartsWith(line, "#")) {
      ++edge.open_segment;
      edge.closed_parts = std::exchange(edge.open_parts, 0);
    } else if (absl::StartsWith(line, "#EXT-X-PART:")) {
      ++edge.open_parts;
    } else if (absl::ConsumePrefix(&line, "#EXT-X-MEDIA-SEQUENCE:")) {
      edge.open_segment = DecimalInteger(line).value_or(0);
    } else if (absl::ConsumePrefix(&line, "#EXT-X-TARGETDURATION:")) {
      edge.target_duration = static_cast<Seconds>(DecimalInteger(line).value_or(0));
    } else if (absl::ConsumePrefix(&line, "#EXT-X-SERVER-CONTROL:")) {
      edge.can_block = AttributeOf(line, "CAN-BLOCK-RELOAD") == "YES";
    } else if (absl::ConsumePrefix(&line, "#EXT-X-PART-INF:")) {
      if (!absl::SimpleAtod(AttributeOf(line, "PART-TARGET"), &edge.part_target))
        edge.part_target = 0;
    } else if (absl::ConsumePrefix(&line, "#EXT-X-PRELOAD-HINT:")) {
      if (AttributeOf(line, "TYPE") == "PART")
        edge.hinted_part = std::string(AttributeOf(line, "URI"));
    } else if (line == "#EXT-X-ENDLIST") {
      ended = true;
    }
  }
  edge.live = edge.target_duration > 0 && !ended;
  return edge;
}

bool LiveEdge::Lists(const PlaylistPosition& position) const {
  if (!position.part) return position.segment < open_segment;
  if (position.segment >= open_segment)
    return position.segment == open_segment && *position.part < open_parts;
  // A part beyond a segment's last stands for the first of the next segment.
  const bool beyond =
      position.segment == open_segment - 1 && closed_parts > 0 && *position.part >= closed_parts;
  return !beyond || open_parts > 0;
}

bool LiveEdge::IsTooFarAhead(const PlaylistPosition& position) const {
  if (position.segment > open_segment + 1) return true;
  if (!position.part || position.segment < open_segment || !(part_target > 0)) return false;
  // How many parts the open segment will have is not known, so the least distance counts.
  const int64_t ahead = *position.part + 1 - (position.segment == open_segment ? open_parts : 0);
  return static_cast<double>(ahead) > 3 / std::min(part_target, 1.0);
}

}  // namespace transcoded::play
