#include "client/cli/source_guard.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/errors.h"

namespace transcoded::cli {
namespace {

namespace fs = std::filesystem;

// Empty if it cannot be found.
fs::path RealPath(const fs::path& path) {
  std::error_code error;
  const fs::path whole = fs::absolute(path, error);
  fs::path real = fs::weakly_canonical(whole, error);
  // A folder may be open only to the daemon.
  if (error == std::errc::permission_denied) real = whole.lexically_normal();
  return real.has_filename() ? real : real.parent_path();
}

bool LiesUnder(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

}  // namespace

SourceGuard::SourceGuard(const fs::path& input, const fs::path& output, const FolderTree& tree)
    : input_(RealPath(input)), output_(RealPath(output)) {
  const auto add = [&](const fs::path& file) {
    if (struct stat status{}; stat((input / file).c_str(), &status) == 0)
      sources_.emplace(status.st_dev, status.st_ino);
  };
  for (const FolderTree::Video& video : tree.videos) add(video.input);
  std::ranges::for_each(tree.sidecars, add);
  std::ranges::for_each(tree.others, add);
}

absl::Status SourceGuard::CheckTarget(const fs::path& target) const {
  if (struct stat status{};
      stat(target.c_str(), &status) == 0 && sources_.contains({status.st_dev, status.st_ino})) {
    return Error(kOutputFailed, target.string() + " is a source, so it is never replaced");
  }
  const fs::path real = RealPath(target);
  if (real.empty()) return Error(kOutputFailed, "cannot tell where " + target.string() + " leads");
  if (LiesUnder(real, input_) && !(LiesUnder(output_, input_) && LiesUnder(real, output_))) {
    return Error(kOutputFailed, target.string() + " would lie among the sources");
  }
  return absl::OkStatus();
}

bool SourceGuard::MayBeSource(const fs::path& target) const {
  return LiesUnder(RealPath(target), input_);
}

}  // namespace transcoded::cli
