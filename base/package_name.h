#pragma once

// An HLS or DASH output is many files in one folder, all named after its playlist or manifest.

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/name_pattern.h"

namespace transcoded {

inline std::string_view StemOf(std::string_view name) { return name.substr(0, name.rfind('.')); }

inline bool NamesPackage(std::string_view name) {
  const std::string extension =
      absl::AsciiStrToLower(std::string(name.substr(StemOf(name).size())));
  return extension == ".m3u8" || extension == ".mpd";
}

// FNV-1a, which keeps different names apart, and is the same in every process.
inline uint32_t NameHash(std::string_view name) {
  uint32_t hash = 2166136261;
  for (const char c : name) hash = (hash ^ static_cast<uint8_t>(c)) * 16777619;
  return hash;
}

// What the names of its segments and media playlists begin with. Players disagree on whether a
// local playlist's links are percent-encoded, so these names need no encoding.
inline std::string MemberPrefix(std::string_view playlist) {
  constexpr size_t kLongest = 120;
  const std::string_view stem = StemOf(playlist);
  std::string prefix(stem.substr(0, kLongest));
  for (char& c : prefix) {
    if (!absl::ascii_isalnum(c) && c != '-' && c != '.') c = '_';
  }
  if (prefix == stem) return prefix + "-";
  return absl::StrCat(prefix, "-", absl::Hex(NameHash(stem), absl::kZeroPad8), "-");
}

// The number pattern of the sheets that an index of thumbnails refers to.
inline std::string SheetPattern(std::string_view index) {
  return MemberPrefix(index) + "sheet-%03d.jpg";
}

inline std::string SpriteIndexOf(std::string_view playlist) {
  return MemberPrefix(playlist) + "sprites.vtt";
}

inline bool IsInPackage(std::string_view name, std::string_view playlist) {
  if (name == playlist) return true;
  const std::string_view stem = StemOf(name);
  const std::string_view extension = name.substr(stem.size());
  if (stem == StemOf(playlist)) return extension == ".m3u8" || extension == ".mpd";
  if (extension == ".jpg") {
    const std::optional<NamePattern> sheets =
        NamePattern::Parse(SheetPattern(SpriteIndexOf(playlist)));
    return stem == std::string(StemOf(playlist)) + "-poster" ||
           (sheets && sheets->Matches(std::string(name)));
  }
  return name.starts_with(MemberPrefix(playlist)) &&
         name.find_first_of("/\0", 0, 2) == std::string_view::npos &&
         (extension == ".m3u8" || extension == ".mp4" || extension == ".m4s" ||
          extension == ".ts" || extension == ".vtt");
}

// Whether the output could come to have a segment, a part of one, or their header, of this name.
inline bool CouldBeSegmentOf(std::string_view name, std::string_view playlist) {
  const std::string prefix = MemberPrefix(playlist);
  if (!name.starts_with(prefix + "v") && !name.starts_with(prefix + "audio")) return false;
  const std::string_view stem = StemOf(name);
  const std::string_view extension = name.substr(stem.size());
  const std::string_view last_word = stem.substr(stem.rfind('-') + 1);
  if (extension == ".mp4") return last_word.starts_with("init");
  // A part's number follows its segment's, after a dot.
  return (extension == ".ts" || extension == ".m4s") && StemOf(last_word).size() >= 5 &&
         last_word.find_first_not_of("0123456789.") == std::string_view::npos;
}

}  // namespace transcoded
