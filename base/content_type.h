#pragma once

#include <string>
#include <utility>

#include "absl/strings/match.h"

namespace transcoded {

// By the extension. It is never a type that a browser would run.
inline const char* ContentTypeOf(const std::string& name) {
  constexpr std::pair<const char*, const char*> kTypes[] = {
      {".mp4", "video/mp4"},
      {".m4v", "video/mp4"},
      {".m4a", "audio/mp4"},
      {".m4s", "video/iso.segment"},
      {".mov", "video/quicktime"},
      {".mkv", "video/x-matroska"},
      {".webm", "video/webm"},
      {".ts", "video/mp2t"},
      {".m2ts", "video/mp2t"},
      {".avi", "video/x-msvideo"},
      {".mpg", "video/mpeg"},
      {".wmv", "video/x-ms-wmv"},
      {".flv", "video/x-flv"},
      {".aac", "audio/aac"},
      {".ogg", "audio/ogg"},
      {".mp3", "audio/mpeg"},
      {".wav", "audio/wav"},
      {".flac", "audio/flac"},
      {".opus", "audio/ogg"},
      {".mka", "audio/x-matroska"},
      {".gif", "image/gif"},
      {".webp", "image/webp"},
      {".srt", "application/x-subrip"},
      {".vtt", "text/vtt"},
      {".jpg", "image/jpeg"},
      {".jpeg", "image/jpeg"},
      {".png", "image/png"},
      {".mpd", "application/dash+xml"},
      {".m3u8", "application/vnd.apple.mpegurl"}};
  for (const auto& [extension, type] : kTypes) {
    if (absl::EndsWithIgnoreCase(name, extension)) return type;
  }
  return "application/octet-stream";
}

}  // namespace transcoded
