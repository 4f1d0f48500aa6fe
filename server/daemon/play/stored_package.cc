#include "server/daemon/play/stored_package.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/daemon/storage/files.h"

namespace transcoded::play {
namespace {

// A multivariant playlist has a few lines for each track.
constexpr size_t kLongestPlaylist = 256 << 10;

bool IsNumber(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// Another output's name may begin with this one's prefix, so only the playlist can tell whose a
// file is. It names each stream's media playlist, which the stream's other files are named like.
bool IsOfListedStream(const std::string& playlist_text, const std::string& name) {
  const auto lists = [&](std::string_view stream) {
    return std::ranges::any_of(std::string_view("\n\"/"), [&](char before) {
      return absl::StrContains(playlist_text, before + std::string(stream) + "-list.m3u8");
    });
  };
  const std::string_view stem = StemOf(name);
  if (name.ends_with(".vtt")) return lists(stem);
  const std::string_view ending =
      std::string_view(name).substr(std::min(stem.rfind('-'), stem.size()));
  const bool playlist = ending == "-list.m3u8" || ending == "-iframes.m3u8";
  const bool init = ending.starts_with("-init") && ending.ends_with(".mp4");
  const bool segment = (ending.ends_with(".m4s") || ending.ends_with(".ts")) && ending.size() > 5 &&
                       StemOf(ending).find_first_not_of("0123456789", 1) == std::string_view::npos;
  return (playlist || init || segment || PlaylistOfPart(name)) &&
         lists(stem.substr(0, stem.rfind('-')));
}

absl::StatusOr<bool> BelongsTo(const storage::MediaRoots& roots, const std::filesystem::path& path,
                               const std::string& name) {
  const std::string playlist = path.filename();
  const std::string stem(StemOf(playlist));
  const std::string sprites = SpriteIndexOf(playlist);
  if (name == playlist || name == stem + ".m3u8" || name == stem + ".mpd" ||
      name == stem + "-poster.jpg" || name == sprites ||
      NamePattern::Parse(SheetPattern(sprites)).value().Matches(name)) {
    return true;
  }
  const bool dash = absl::EndsWithIgnoreCase(playlist, ".mpd");
  ASSIGN_OR_RETURN(const UniqueFd file,
                   roots.OpenInput(path.parent_path() / (dash ? stem + ".m3u8" : playlist)));
  ASSIGN_OR_RETURN(const std::string text, ReadListing(file, kLongestPlaylist));
  return name.starts_with(MemberPrefix(playlist)) && IsOfListedStream(text, name);
}

}  // namespace

absl::StatusOr<UniqueFd> OpenInPackage(const storage::MediaRoots& roots, const std::string& path,
                                       const std::string& name) {
  const std::filesystem::path playlist(path);
  // While a ladder is replaced, its playlists point into a folder that has a copy of the new one.
  const size_t slash = name.find('/');
  const std::string base = name.substr(slash + 1);
  const bool right_folder =
      slash == std::string::npos ||
      name.starts_with(MemberPrefix(playlist.filename().native()) + "replacing-");
  if (right_folder && storage::IsPlainName(base)) {
    ASSIGN_OR_RETURN(const bool belongs, BelongsTo(roots, playlist, base));
    if (belongs) return roots.OpenInput(playlist.parent_path() / name);
  }
  return Error(kNoSuchPath, "the presentation has no such file");
}

std::optional<std::string> PlaylistOfPart(const std::string& name) {
  const size_t dash = name.rfind('-');
  if (dash == std::string::npos || !name.ends_with(".m4s")) return std::nullopt;
  const std::string_view numbers = StemOf(std::string_view(name).substr(dash + 1));
  const size_t point = numbers.find('.');
  if (point == std::string_view::npos || !IsNumber(numbers.substr(0, point)) ||
      !IsNumber(numbers.substr(point + 1))) {
    return std::nullopt;
  }
  return name.substr(0, dash) + "-list.m3u8";
}

absl::StatusOr<std::string> ReadListing(const UniqueFd& file, size_t most_bytes) {
  struct stat info{};
  if (fstat(file.get(), &info) != 0) return SystemError(kInputNotFound, "cannot read the playlist");
  std::string text(std::min(static_cast<size_t>(info.st_size), most_bytes), '\0');
  const ssize_t size = pread(file.get(), text.data(), text.size(), 0);
  if (size < 0) return SystemError(kInputNotFound, "cannot read the playlist");
  text.resize(size);
  return text;
}

}  // namespace transcoded::play
