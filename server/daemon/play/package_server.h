#pragma once

#include <filesystem>
#include <string>

#include "server/daemon/play/file_watcher.h"
#include "server/daemon/play/live_playlist.h"
#include "server/daemon/play/served_file.h"
#include "server/daemon/storage/media_roots.h"

namespace transcoded::play {

// Serves the files of stored packages, finished or live. It knows only what the files say, so any
// node that has the folder can serve a channel. Thread-safe.
class PackageServer {
 public:
  // `roots` must outlive it.
  PackageServer(const storage::MediaRoots& roots, int most_waiting)
      : roots_(roots), watcher_(most_waiting) {}

  // As OpenInPackage. It blocks until a low-latency playlist lists what `directives` ask for, and
  // until a part exists that its playlist has announced. After three target durations it fails with
  // OUTPUT_BUSY.
  absl::StatusOr<ServedFile> Serve(const std::filesystem::path& package, const std::string& name,
                                   const DeliveryDirectives& directives,
                                   const Interruption& interruption);

 private:
  absl::StatusOr<ServedFile> ServePlaylist(const std::filesystem::path& package,
                                           const std::string& name,
                                           const DeliveryDirectives& directives,
                                           const Interruption& interruption);
  absl::StatusOr<UniqueFd> AwaitPart(const std::filesystem::path& package, const std::string& name,
                                     const std::string& playlist, const Interruption& interruption);

  const storage::MediaRoots& roots_;
  FileWatcher watcher_;
};

}  // namespace transcoded::play
