#pragma once

#include <poll.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "codec/live/connection.h"
#include "codec/live/video_crew.h"

namespace transcoded {

// One live transcode, but for the decoding and encoding of its video:
//
//   source → ingest → inbox → video tasks, in other processes → playout → destination
//                         └─→ sound ───────────────────────────────┘
//
// A thread of its own reads the source. Everything else happens on the one thread that calls it.
class LiveChannel {
 public:
  // All of it must outlive the channel.
  struct Ends {
    LiveSource& source;
    // The source's. The channel cancels it when it is destroyed.
    ProgressTracker& tracker;
    Destination& destination;
    // The destination cannot hold the channel back, so a file is played in real time.
    bool wants_real_time = false;
  };

  struct Tally {
    int connections = 0;
    int64_t frames = 0;
    int64_t dropped_frames = 0;
    Micros position{0};
    // Rises for as long as the source is being read or waited for, or is held back.
    uint64_t steps = 0;
  };

  // `wake` is called, on any thread, when Step has more to do.
  LiveChannel(const Ends& ends, Request request, const Limits& limits, std::function<void()> wake);
  ~LiveChannel();

  // Null until the source has been seen.
  const Programme* programme() const;
  // Once there is a programme. Until then nothing is written.
  void Start(int video_tasks);
  absl::Status Attach(int task, const std::vector<int>& encodes, UniqueFd socket);

  // Does what can be done now, and returns whether the input has ended and all of it is written.
  // It waits only for the destination.
  absl::StatusOr<bool> Step();
  // What Step waits for, besides `wake`.
  std::vector<pollfd> Interests() const;
  // Finishes the outputs, wherever they have come to. Once only.
  absl::StatusOr<Report> Close();

  Tally tally() const;

 private:
  void Read();
  // Returns false if the arrival must wait.
  absl::StatusOr<bool> Admit(Arrival& arrival, Playout& playout);

  const Ends ends_;
  const Request request_;
  const Limits limits_;
  const std::function<void()> wake_;
  Inbox inbox_;
  std::atomic<int> connections_ = 0;

  // What the reading thread has found.
  mutable std::mutex mutex_;
  std::unique_ptr<const Programme> programme_;
  absl::Status input_failure_;
  Notes input_notes_;

  std::unique_ptr<Playout> playout_;
  // Null when no video is encoded.
  std::unique_ptr<VideoCrew> crew_;
  std::optional<Arrival> next_;
  uint64_t steps_held_back_ = 0;
  bool ended_ = false;
  std::jthread reader_;
};

}  // namespace transcoded
