#pragma once

// What the daemon and the client both need in order to tidy up after a live HLS and DASH output.

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/package_name.h"

namespace transcoded {

inline constexpr std::string_view kMediaPlaylistSuffix = "-list.m3u8";

// The two files that an output called `name` has.
inline std::string MultivariantNameOf(const std::string& name) {
  return absl::EndsWithIgnoreCase(name, ".mpd") ? std::string(StemOf(name)) + ".m3u8" : name;
}
inline std::string ManifestNameOf(const std::string& name) {
  return absl::EndsWithIgnoreCase(name, ".mpd") ? name : std::string(StemOf(name)) + ".mpd";
}

// Where a live output keeps what a later run needs in order to carry on.
inline std::string LiveStateNameOf(std::string_view name) {
  return "." + MemberPrefix(name) + "state";
}

// The name of a segment, a part or an initialisation segment, taken apart.
struct MediaFileName {
  // The same for all the files of one rendition or audio track.
  std::string stem;
  bool is_init = false;
  // The segment's, from 1, or the initialisation segment's, from 1.
  int64_t number = 0;
};

inline std::optional<MediaFileName> ParseMediaFileName(std::string_view name,
                                                       std::string_view playlist) {
  constexpr size_t kMostDigits = 15;
  if (!CouldBeSegmentOf(name, playlist)) return std::nullopt;
  const size_t dash = name.rfind('-');
  MediaFileName parsed{.stem = std::string(name.substr(0, dash))};
  std::string digits(name.substr(dash + 1, name.find('.', dash) - dash - 1));
  parsed.is_init = digits.starts_with("init");
  if (parsed.is_init) digits = digits == "init" ? "1" : digits.substr(4);
  if (digits.size() > kMostDigits || !absl::SimpleAtoi(digits, &parsed.number)) return std::nullopt;
  return parsed;
}

// Those of the media playlists that the text of a multivariant playlist links to. Another output's
// files may have the same prefix, so only these tell which are this one's.
inline std::set<std::string> StemsIn(const std::string& text, std::string_view playlist) {
  std::set<std::string> stems;
  for (const absl::string_view piece : absl::StrSplit(text, absl::ByAnyChar("\"\n"))) {
    const std::string link(piece);
    if (link.ends_with(kMediaPlaylistSuffix) && IsInPackage(link, playlist)) {
      stems.insert(link.substr(0, link.size() - kMediaPlaylistSuffix.size()));
    }
  }
  return stems;
}

// Those of an earlier live run, which may be removed. `names` are the folder's files. The playlist
// may also be a batch job's, or lead to another output, whose name begins with this one's.
inline std::set<std::string> EarlierLiveStems(
    const std::string& playlist, const std::set<std::string>& names,
    absl::FunctionRef<std::string(const std::string&)> read) {
  std::set<std::string> stems = StemsIn(read(playlist), playlist);
  std::erase_if(stems, [&](const std::string& stem) {
    const auto owns_it = [&](const std::string& name) {
      return NamesPackage(name) && StemOf(name) != StemOf(playlist) &&
             stem.starts_with(MemberPrefix(name));
    };
    return std::ranges::any_of(names, owns_it) ||
           absl::StrContains(read(stem + std::string(kMediaPlaylistSuffix)),
                             "#EXT-X-PLAYLIST-TYPE");
  });
  return stems;
}

// Whether it is a media playlist or a media file of the streams with these stems.
inline bool IsFileOfStreams(const std::string& name, const std::set<std::string>& stems,
                            std::string_view playlist) {
  if (const std::optional<MediaFileName> file = ParseMediaFileName(name, playlist)) {
    return stems.contains(file->stem);
  }
  return (name.ends_with(kMediaPlaylistSuffix) || name.ends_with("-iframes.m3u8")) &&
         stems.contains(name.substr(0, name.rfind('-')));
}

// The text of an open media playlist, closed. Unset for any other text.
inline std::optional<std::string> WithEndList(const std::string& text) {
  if (!text.starts_with("#EXTM3U\n") || !text.ends_with('\n') ||
      absl::StrContains(text, "#EXT-X-ENDLIST")) {
    return std::nullopt;
  }
  return text.substr(0, text.find("#EXT-X-PRELOAD-HINT")) + "#EXT-X-ENDLIST\n";
}

}  // namespace transcoded
