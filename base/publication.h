#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <ranges>
#include <sstream>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_replace.h"
#include "base/output_lock.h"
#include "base/status_macros.h"
#include "base/system_error.h"

namespace transcoded {

// A ladder's new files have the names of the earlier one's, and cannot all take their places at
// once. So the playlists are first led to a whole copy of the new ladder, the bridge, in a folder
// beside them. Whenever the process is killed, each playlist plays either the old ladder or the
// new.
class LadderBridge {
 public:
  // Both descriptors are borrowed. `playlist` is the output's own name.
  LadderBridge(int staged, int folder, const std::string& playlist)
      : staged_(staged), folder_(folder), prefix_(MemberPrefix(playlist)) {}

  // `names` are the staged files, with the playlists after what they list.
  absl::Status Build(const std::vector<std::string>& names) const {
    const auto is_replaced = [this](const std::string& name) { return Exists(folder_, name); };
    std::vector<std::string> playlists;
    // The uppermost first, so that it never lists both old playlists and new.
    for (const std::string& name : std::views::reverse(names)) {
      if (NamesPackage(name) && is_replaced(name)) playlists.push_back(name);
    }
    // An attempt that was cut short has built it, if any file has been moved.
    if (playlists.empty() || !Exists(staged_, names.front())) return absl::OkStatus();

    const std::string bridge =
        absl::StrCat(FolderPrefix(), absl::Hex(std::random_device()(), absl::kZeroPad8));
    if (mkdirat(folder_, bridge.c_str(), 0777) != 0) return Failure();
    const UniqueFd copies = OpenBridge(bridge);
    absl::Status status = copies.valid() ? absl::OkStatus() : Failure();
    for (auto name = names.begin(); status.ok() && name != names.end(); ++name) {
      status = Copy(*name, copies.get());
    }
    for (auto name = playlists.begin(); status.ok() && name != playlists.end(); ++name) {
      status = WriteDetour(*name, bridge, copies.get());
    }
    if (!status.ok()) {
      Remove(bridge);
      return status;
    }
    for (const std::string& name : playlists) {
      if (renameat(copies.get(), DetourOf(name).c_str(), folder_, name.c_str()) != 0)
        return Failure();
    }
    return absl::OkStatus();
  }

  // Whether this playlist of the folder leads into a bridge.
  bool LeadsIntoBridge(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(PathOf(folder_) / name).rdbuf();
    return text.str().find(FolderPrefix()) != std::string::npos;
  }

  // Once the staged files are in place. A killed process may have left others.
  void RemoveAll() const {
    for (const std::string& name : List(folder_)) {
      if (name.starts_with(FolderPrefix()) && name.size() == FolderPrefix().size() + 8)
        Remove(name);
    }
  }

 private:
  static std::filesystem::path PathOf(int folder) { return absl::StrCat("/proc/self/fd/", folder); }
  static std::string DetourOf(const std::string& name) { return absl::StrCat(".", NameHash(name)); }
  static absl::Status Failure() {
    return SystemError(kOutputFailed, "cannot put the new ladder beside the earlier one");
  }

  static bool Exists(int folder, const std::string& name) {
    return faccessat(folder, name.c_str(), F_OK, 0) == 0;
  }

  static std::vector<std::string> List(int folder) {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(PathOf(folder), error), end;
         !error && entry != end; entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    return names;
  }

  std::string FolderPrefix() const { return prefix_ + "replacing-"; }

  UniqueFd OpenBridge(const std::string& bridge) const {
    return UniqueFd(
        openat(folder_, bridge.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  }

  // A private file stays private. A file system without permissions refuses, which loses nothing.
  void KeepMode(const std::string& name, int copies, const std::string& copy) const {
    struct stat old{};
    if (fstatat(folder_, name.c_str(), &old, 0) == 0)
      fchmodat(copies, copy.c_str(), old.st_mode & 0777, 0);
  }

  absl::Status Copy(const std::string& name, int copies) const {
    std::error_code error;
    // FAT and some network shares have no hard links.
    if (linkat(staged_, name.c_str(), copies, name.c_str(), 0) != 0) {
      std::filesystem::copy_file(PathOf(staged_) / name, PathOf(copies) / name, error);
    }
    if (!error) KeepMode(name, copies, name);
    errno = error.value();
    return error ? Failure() : absl::OkStatus();
  }

  // The same playlist, with each of its links led into the bridge.
  absl::Status WriteDetour(const std::string& name, const std::string& bridge, int copies) const {
    std::ostringstream direct;
    if (!(direct << std::ifstream(PathOf(staged_) / name).rdbuf())) return Failure();
    std::vector<std::pair<std::string, std::string>> links;
    for (const char* before : {"\n", "URI=\"", "initialization=\"", "media=\"", "<BaseURL>"}) {
      links.emplace_back(before + prefix_, absl::StrCat(before, bridge, "/", prefix_));
    }
    const std::string text = absl::StrReplaceAll(direct.str(), links);
    const UniqueFd file(
        openat(copies, DetourOf(name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    // A write that a full disk cuts short sets no error.
    errno = ENOSPC;
    if (!file.valid() || write(file.get(), text.data(), text.size()) != std::ssize(text)) {
      return Failure();
    }
    KeepMode(name, copies, DetourOf(name));
    return absl::OkStatus();
  }

  // What cannot be removed only takes up space.
  void Remove(const std::string& bridge) const {
    const UniqueFd copies = OpenBridge(bridge);
    if (!copies.valid()) return;
    for (const std::string& name : List(copies.get())) unlinkat(copies.get(), name.c_str(), 0);
    unlinkat(folder_, bridge.c_str(), AT_REMOVEDIR);
  }

  int staged_;
  int folder_;
  std::string prefix_;
};

// Puts an output's finished files in place, as its one writer. `move_all` moves `names`, in order,
// from the folder `staged` to `folder`. A ladder's own playlist or manifest is the last.
inline absl::Status PublishOutput(int staged, int folder, const std::vector<std::string>& names,
                                  absl::FunctionRef<absl::Status()> move_all) {
  if (names.empty()) return absl::OkStatus();
  const bool ladder = NamesPackage(names.back());
  // One rename needs no turn, which a frozen process could keep for ever.
  if (names.size() == 1) {
    RETURN_IF_ERROR(OutputLock::CheckNotStreamedTo(folder, names.front()));
    return move_all();
  }
  ASSIGN_OR_RETURN(const OutputLock lock,
                   OutputLock::ForPublishing(folder, ladder ? names.back() : names.front()));
  if (!ladder) return move_all();
  const LadderBridge bridge(staged, folder, names.back());
  RETURN_IF_ERROR(bridge.Build(names));
  RETURN_IF_ERROR(move_all());
  bridge.RemoveAll();
  return absl::OkStatus();
}

}  // namespace transcoded
