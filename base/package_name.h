#pragma once

// An HLS or DASH output is many files in one folder, all named after its playlist or manifest.

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace transcoded {

inline std::string_view StemOf(std::string_view name) { return name.substr(0, name.rfind('.')); }

inline bool NamesPackage(std::string_view name) {
  const std::string extension =
      absl::AsciiStrToLower(std::string(name.substr(StemOf(name).size())));
  return extension == ".m3u8" || extension == ".mpd";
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
  // FNV-1a, which keeps different names apart.
  uint32_t hash = 2166136261;
  for (const char c : stem) hash = (hash ^ static_cast<uint8_t>(c)) * 16777619;
  return absl::StrCat(prefix, "-", absl::Hex(hash, absl::kZeroPad8), "-");
}

inline bool IsInPackage(std::string_view name, std::string_view playlist) {
  if (name == playlist) return true;
  const std::string_view stem = StemOf(name);
  const std::string_view extension = name.substr(stem.size());
  if (stem == StemOf(playlist)) return extension == ".m3u8" || extension == ".mpd";
  if (extension == ".jpg") return stem == std::string(StemOf(playlist)) + "-poster";
  return name.starts_with(MemberPrefix(playlist)) &&
         name.find_first_of("/\0", 0, 2) == std::string_view::npos &&
         (extension == ".m3u8" || extension == ".mp4" || extension == ".m4s" ||
          extension == ".ts" || extension == ".vtt");
}

}  // namespace transcoded
