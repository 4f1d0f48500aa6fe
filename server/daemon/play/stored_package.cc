#include "server/daemon/play/stored_package.h"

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
  return (playlist || init || segment) && lists(stem.substr(0, stem.rfind('-')));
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
  std::string text(kLongestPlaylist, '\0');
  const ssize_t size = read(file.get(), text.data(), text.size());
  if (size < 0) return SystemError(kInputNotFound, "cannot read the playlist");
  text.resize(size);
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

}  // namespace transcoded::play
