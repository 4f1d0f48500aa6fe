#include "client/live_package.h"

#include <fstream>
#include <sstream>

#include "base/package_files.h"
#include "client/staged_files.h"

namespace transcoded {

LivePackage::LivePackage(const std::filesystem::path& target)
    : folder_(target.parent_path()),
      playlist_(MultivariantNameOf(target.filename())),
      old_stems_(StemsIn(Read(playlist_), playlist_)) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (IsInPackage(name, playlist_) || name == LiveStateNameOf(playlist_)) old_files_.insert(name);
  }
}

std::string LivePackage::Read(const std::string& name) const {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(folder_ / name, ignored)) return "";
  std::ostringstream text;
  text << std::ifstream(folder_ / name).rdbuf();
  return text.str();
}

void LivePackage::WillWrite(const std::string& name) {
  old_files_.erase(name);
  // The daemon's record of these files is about to be wrong.
  std::error_code ignored;
  if (const std::string state = LiveStateNameOf(playlist_); old_files_.erase(state) > 0) {
    std::filesystem::remove(folder_ / state, ignored);
  }
}

void LivePackage::Wrote(const std::string& name) {
  if (name != playlist_ || !stems_.empty()) return;
  stems_ = StemsIn(Read(playlist_), playlist_);
  old_stems_.insert(stems_.begin(), stems_.end());
  std::error_code ignored;
  for (const std::string& old : old_files_) {
    if (IsFileOfStreams(old, old_stems_, playlist_))
      std::filesystem::remove(folder_ / old, ignored);
  }
  old_files_.clear();
}

void LivePackage::EndPlaylists() const {
  StagedFiles files(folder_);
  for (const std::string& stem : stems_) {
    const std::string name = stem + std::string(kMediaPlaylistSuffix);
    const std::optional<std::string> ended = WithEndList(Read(name));
    if (ended && files.Append(name, *ended).ok()) files.Publish(name).IgnoreError();
  }
}

}  // namespace transcoded
