#include "client/cli/folder_tree.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/name_pattern.h"
#include "base/status_macros.h"
#include "client/failures.h"

namespace transcoded::cli {
namespace {

namespace fs = std::filesystem;
namespace v1 = transcode::v1;

bool HasExtension(const fs::path& file, absl::string_view extensions) {
  return absl::StrContains(extensions,
                           " " + absl::AsciiStrToLower(file.extension().string()) + " ");
}

// As "a.en.forced.txt" and "a-trailer.url" are after "a.mkv".
bool IsNamedAfter(const std::string& file, const std::set<fs::path>& stems) {
  const size_t name_at = file.rfind('/') + 1;
  for (size_t end = name_at; (end = file.find_first_of(".-", end + 1)) != std::string::npos;) {
    if (stems.contains(file.substr(0, end))) return true;
  }
  return false;
}

bool IsSidecar(const fs::path& file, const std::set<fs::path>& stems) {
  return HasExtension(
             file,
             " .aae .ass .bif .edl .gif .heic .idx .jpeg .jpg .json .lrc .nfo .png .scc .smi"
             " .srt .ssa .sub .sup .tbn .thm .ttml .vtt .webp .xml .xmp ") ||
         IsNamedAfter(file, stems);
}

fs::path WithEnding(const fs::path& base, const std::string& ending) {
  std::string name = base.filename();
  // A "%d" in a poster's name would ask for numbered stills.
  if ((ending == ".jpg" || ending == ".png") && NamePattern::Parse(name)) {
    name = absl::StrReplaceAll(name, {{"%", "%_"}});
  }
  return (base.parent_path() / name).string() + ending;
}

// Links to folders are not followed, since they can form a loop.
absl::Status Walk(const fs::path& root, const fs::path& below, const fs::path& excluded,
                  FolderTree& tree) {
  std::error_code error;
  for (fs::directory_iterator entry(root / below, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path name = entry->path().filename();
    std::error_code unknown;
    if (fs::equivalent(*entry, excluded, unknown)) continue;
    if (name.string().starts_with('.')) {
      tree.hidden.push_back(below / name);
    } else if (fs::is_directory(entry->symlink_status(unknown))) {
      RETURN_IF_ERROR(Walk(root, below / name, excluded, tree));
    } else if (!entry->is_regular_file(unknown)) {
      tree.others.push_back(below / name);
    } else if (IsMediaName(name)) {
      tree.videos.push_back({below / name});
    } else {
      tree.sidecars.push_back(below / name);
    }
  }
  if (!error) return absl::OkStatus();
  return Error(kInputNotFound,
               absl::StrCat("cannot read ", (root / below).string(), ": ", error.message()));
}

}  // namespace

bool IsMediaName(const fs::path& file) {
  constexpr absl::string_view kExtensions =
      " .3g2 .3gp .asf .avi .divx .dv .f4v .flv .m2t .m2ts .m2v .m4v .mkv .mod .mov .mp4 .mpeg"
      " .mpg .mts .mxf .ogv .qt .rm .rmvb .tod .ts .vob .webm .wmv .y4m ";
  return HasExtension(file, kExtensions);
}

absl::StatusOr<FolderTree> FolderTree::Read(const fs::path& root, const fs::path& excluded,
                                            const std::string& ending) {
  FolderTree tree;
  RETURN_IF_ERROR(Walk(root, "", excluded, tree));
  std::ranges::sort(tree.videos, {}, &Video::input);
  const auto stem = [](const Video& video) { return fs::path(video.input).replace_extension(); };
  // A whole name counts too: "a.mov" may have to become "a.mov.mp4", which an input could be.
  std::map<fs::path, int> uses;
  std::set<fs::path> stems;
  for (const Video& video : tree.videos) {
    ++uses[stem(video)];
    ++uses[video.input];
    stems.insert(stem(video));
  }
  for (Video& video : tree.videos) {
    video.short_output = WithEnding(stem(video), ending);
    video.long_output = WithEnding(video.input, ending);
    video.collides = uses[stem(video)] > 1;
  }
  for (fs::path& file : std::exchange(tree.sidecars, {}))
    (IsSidecar(file, stems) ? tree.sidecars : tree.others).push_back(std::move(file));
  std::ranges::sort(tree.sidecars);
  std::ranges::sort(tree.others);
  std::ranges::sort(tree.hidden);
  return tree;
}

std::string OutputEnding(const v1::TranscodeSpec& spec) {
  const char* still = spec.frame_rate() > 0 || spec.frame_count() > 0 ? "/%05d" : "";
  const bool clips = spec.has_clip_duration() || spec.clip_by_shot();
  switch (spec.container()) {
    case v1::CONTAINER_UNSPECIFIED:
      if (spec.has_sprite_interval() && !spec.has_ladder()) return "/thumbs.vtt";
      return spec.has_ladder() ? "/index.m3u8" : clips ? "/%05d.mp4" : ".mp4";
    case v1::CONTAINER_HLS:
      return "/index.m3u8";
    case v1::CONTAINER_DASH:
      return "/index.mpd";
    case v1::CONTAINER_SCORES:
    case v1::CONTAINER_SHOTS:
      return ".json";
    case v1::CONTAINER_JPEG:
      return absl::StrCat(still, ".jpg");
    case v1::CONTAINER_PNG:
      return absl::StrCat(still, ".png");
    default:
      const std::string name = absl::AsciiStrToLower(v1::Container_Name(spec.container()));
      return absl::StrCat(spec.has_ladder()            ? "/index."
                          : clips                      ? "/%05d."
                          : spec.has_sprite_interval() ? "/thumbs."
                                                       : ".",
                          absl::StripPrefix(name, "container_"));
  }
}

fs::path WitnessOf(const fs::path& output) {
  if (output.stem() != "%05d") return output;
  return output.parent_path() / ("00001" + output.extension().string());
}

std::string VersionOf(const fs::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) return "";
  return absl::StrCat(status.st_size, " ", status.st_mtim.tv_sec, " ", status.st_mtim.tv_nsec);
}

}  // namespace transcoded::cli
