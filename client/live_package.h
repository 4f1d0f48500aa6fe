#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace transcoded {

// Tidies up around a live HLS or DASH output that the client writes, which the daemon cannot see.
// None of this is worth failing a channel for, so it does what it can. Not thread-safe.
class LivePackage {
 public:
  // Notes what an earlier run has left.
  explicit LivePackage(const std::filesystem::path& target);

  void WillWrite(const std::string& name);
  // Once the new playlists have taken the earlier run's place, this removes its files.
  void Wrote(const std::string& name);
  // For a channel that has failed.
  void EndPlaylists() const;

 private:
  std::string Read(const std::string& name) const;

  std::filesystem::path folder_;
  std::string playlist_;
  std::string manifest_;
  bool wrote_manifest_ = false;
  std::set<std::string> old_files_;
  std::set<std::string> old_stems_;
  // Empty until the multivariant playlist has been written.
  std::set<std::string> stems_;
};

}  // namespace transcoded
