#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "base/unique_fd.h"
#include "codec/channel/channel_plan.h"
#include "codec/channel/endpoint.h"
#include "codec/channel/recording.h"

namespace transcoded::channel {

// Where one output of a stored channel goes: to a playlist, a recording or a server. It must
// outlive the writer that it makes. Thread-safe.
class StoredOutput {
 public:
  // Takes out of the request what only a stored channel may ask for.
  static absl::StatusOr<std::unique_ptr<StoredOutput>> Create(plan::Request& request,
                                                              std::optional<Endpoint> push);

  // The next attempt writes there.
  void AttachFolder(UniqueFd folder);
  // Once only.
  std::unique_ptr<media::OutputWriter> MakeWriter(const ChannelPlan& channel_plan, size_t output,
                                                  const WallClock& clock);
  OutputMonitor::Health health() const { return monitor_.health(); }
  // For a channel that is stopped: the first just before its writer is finished, and the second
  // once that has gone. It closes a playlist, and fails if a file could not be finished.
  void BeginToConclude() { earlier_failures_ = health().failures; }
  absl::Status Conclude();

 private:
  StoredOutput(std::string name, std::optional<Endpoint> push)
      : name_(std::move(name)), push_(std::move(push)) {}

  absl::StatusOr<std::unique_ptr<media::OutputWriter>> Attempt(const ChannelPlan& channel_plan,
                                                               const plan::Plan& plan,
                                                               const WallClock& clock);
  std::shared_ptr<const UniqueFd> folder() const;
  void ExpireUntil(const RecordingRules& rules, const std::stop_token& stop) const;

  const std::string name_;
  const std::optional<Endpoint> push_;
  std::optional<RecordingRules> recording_;
  OutputMonitor monitor_;
  std::atomic<int> earlier_failures_ = 0;
  media::ProgressTracker tracker_;

  mutable Mutex mutex_;
  std::shared_ptr<const UniqueFd> folder_ GUARDED_BY(mutex_);

  // What the present attempt's writer refers to. Only the writer's thread uses them.
  std::shared_ptr<const UniqueFd> folder_in_use_;
  std::unique_ptr<media::Destination> destination_;
  std::unique_ptr<media::Folder> earlier_files_;

  // Old files go even while nothing is recorded.
  std::jthread expirer_;
};

// Closes the playlists of that name, if a killed or failing writer has left them open.
absl::Status ClosePlaylistsIn(int folder, const std::string& name);

}  // namespace transcoded::channel
