#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "codec/channel/connection.h"

namespace transcoded::channel {

// Follows one source from connection to connection, and plans the channel if it is the first to
// come. One thread runs it, and any may ask how it is.
class Ingest {
 public:
  struct Statistics {
    bool connected = false;
    // Those that could be used.
    int connections = 0;
    int64_t bytes = 0;
    std::string format;
    plan::Notes notes;
  };

  // The requests must outlive it. If it `persists`, nothing that a sender does can end it.
  Ingest(IngestState state, const std::vector<plan::Request>& requests, bool persists)
      : state_(std::move(state)), requests_(requests), persists_(persists) {}

  // Until the source has ended for good.
  absl::Status Run();

  Statistics statistics() const;

 private:
  class WatchedBytes;
  struct Opened;

  absl::StatusOr<Opened> Open(WatchedBytes& bytes) const;
  absl::Status CheckFits(const plan::SourceInfo& source);
  absl::Status Follow(WatchedBytes& bytes);
  // Unset if the connection ends first.
  absl::StatusOr<std::optional<Switcher::Turn>> AwaitTurn(Opened& opened, Micros connected);
  absl::Status Broadcast(const Opened& opened, Switcher::Turn turn);
  bool IsComplete() const;
  void Publish(bool connected);

  IngestState state_;
  const std::vector<plan::Request>& requests_;
  const bool persists_;
  std::atomic<int64_t> bytes_ = 0;
  mutable Mutex mutex_;
  Statistics statistics_ GUARDED_BY(mutex_);
};

}  // namespace transcoded::channel
