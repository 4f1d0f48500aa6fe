#include "client/cli/folder_tree.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/name_pattern.h"
#include "base/status_macros.h"
#include "client/failures.h"

namespace transcoded::cli {
namespace {

namespace fs = std::filesystem;

// Links to folders are not followed, since they can form a loop.
absl::Status Walk(const fs::path& root, const fs::path& below, const fs::path& excluded,
                  FolderTree& tree) {
  std::error_code error;
  for (fs::directory_iterator entry(root / below, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path name = entry->path().filename();
    std::error_code unknown;
    if (name.string().starts_with('.') || fs::equivalent(*entry, excluded, unknown)) continue;
    if (fs::is_directory(entry->symlink_status(unknown))) {
      RETURN_IF_ERROR(Walk(root, below / name, excluded, tree));
    } else if (IsMediaName(name) && entry->is_regular_file(unknown)) {
      tree.entries.push_back({below / name});
    } else {
      ++tree.ignored;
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
  return absl::StrContains(kExtensions,
                           " " + absl::AsciiStrToLower(file.extension().string()) + " ");
}

absl::StatusOr<FolderTree> FolderTree::Read(const fs::path& root, const fs::path& excluded,
                                            const std::string& ending) {
  FolderTree tree;
  RETURN_IF_ERROR(Walk(root, "", excluded, tree));
  std::sort(tree.entries.begin(), tree.entries.end(),
            [](const Entry& a, const Entry& b) { return a.input < b.input; });
  const auto stem = [](const Entry& entry) { return fs::path(entry.input).replace_extension(); };
  // A whole name counts too: "a.mov" may have to become "a.mov.mp4", which an input could be.
  std::map<fs::path, int> uses;
  for (const Entry& entry : tree.entries) {
    ++uses[stem(entry)];
    ++uses[entry.input];
  }
  for (Entry& entry : tree.entries) {
    const fs::path base = uses[stem(entry)] > 1 ? entry.input : stem(entry);
    std::string name = base.filename();
    // A "%d" in a poster's name would ask for numbered stills.
    if ((ending == ".jpg" || ending == ".png") && NamePattern::Parse(name)) {
      name = absl::StrReplaceAll(name, {{"%", "%_"}});
    }
    entry.output = (base.parent_path() / name).string() + ending;
  }
  return tree;
}

}  // namespace transcoded::cli
