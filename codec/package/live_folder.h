#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "codec/media/byte_io.h"
#include "codec/package/live_state.h"

namespace transcoded::package {

// The files of a live output, and what an earlier run has left of them. Used by one thread at a
// time.
//
// A run may stop between any two writes. So the state is saved after the media that it names and
// before the playlists that are made from it, and a file is removed only once the saved state
// neither names it nor could give its number out again.
class LiveFolder {
 public:
  // `folder` is null if the destination cannot be read. Both must outlive it.
  LiveFolder(std::string name, media::Destination& destination, media::Folder* folder)
      : name_(std::move(name)), destination_(destination), folder_(folder) {}

  // Returns the earlier run's state if that can be carried on, and otherwise ends that run and
  // returns `fresh`, with numbers that it has not used.
  absl::StatusOr<LiveState> Begin(LiveState fresh);
  // In place of Begin: only ends the earlier run.
  absl::Status Close();

  absl::Status Write(const std::string& name, media::Bytes bytes) {
    return destination_.Replace(name, bytes);
  }
  // With `new_manifest`, it first moves the time of publishing on.
  absl::Status Save(LiveState& state, bool new_manifest);
  // Writes the playlists of a saved state. Then it removes the expired files, and the first time
  // whatever the playlists have replaced.
  absl::Status Publish(LiveState& state, const std::vector<std::string>& expired);
  // Saves and publishes it as finished.
  absl::Status Finish(LiveState& state, const std::vector<std::string>& expired);

 private:
  absl::Status Remove(const std::string& name) { return destination_.Remove(name); }
  absl::Status Survey(const LiveState* fresh);
  std::optional<std::string> Read(const std::string& name) const;
  bool IsOpenAndWhole(const LiveState& state) const;
  void ContinueNumbers(LiveState& state) const;
  absl::Status JoinLastParts(const LiveState& state);
  absl::Status EndWithoutState();
  absl::Status RemoveLeftovers(const LiveState& state);
  absl::Status SaveAsFinished(LiveState& state);
  absl::Status WritePlaylists(const LiveState& state);

  std::string name_;
  media::Destination& destination_;
  media::Folder* folder_;

  // What the folder held at first under the output's name, but for a manifest of other streams.
  // Emptied once it has been tidied.
  std::set<std::string> found_;
  // Of this run's streams and the earlier ones'.
  std::set<std::string> stems_;
  // Set if its playlists are open and its files are all there.
  std::optional<LiveState> earlier_;
  bool found_state_ = false;
  int64_t next_number_ = 1;
  int64_t next_period_ = 0;
  // What was last written.
  std::string multivariant_;
  int64_t published_ = 0;
};

}  // namespace transcoded::package
