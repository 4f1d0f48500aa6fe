#pragma once

#include <poll.h>

#include <atomic>
#include <memory>
#include <thread>

#include "base/mutex.h"
#include "codec/channel/connection.h"
#include "codec/channel/video_task_group.h"

namespace transcoded::channel {

// One live transcode, but for the decoding and encoding of its video:
//
//   source → ingest → ingest queue → video tasks, in other processes → playout → destination
//                         └─→ audio ───────────────────────────────┘
//
// A thread of its own reads the source. Everything else happens on the one thread that calls it.
class LiveChannel {
 public:
  // All of it must outlive the channel.
  struct Ends {
    LiveSource& source;
    // The source's. The channel cancels it when it is destroyed.
    media::ProgressTracker& tracker;
    media::Destination& destination;
    // The destination cannot hold the channel back, so a file is played in real time.
    bool wants_real_time = false;
  };

  struct Statistics {
    int connections = 0;
    int64_t frames = 0;
    int64_t dropped_frames = 0;
    Micros position{0};
    // Rises for as long as the source is being read or waited for, or is held back.
    uint64_t steps = 0;
  };

  // `wake` is called, on any thread, when Step has more to do.
  LiveChannel(const Ends& ends, plan::Request request, const plan::Limits& limits,
              std::function<void()> wake);
  ~LiveChannel();

  // Null until the source has been seen.
  const ChannelPlan* channel_plan() const;
  // Once there is a channel plan. Until then nothing is written.
  void Start(int video_tasks);
  absl::Status Attach(int task, const std::vector<int>& encodes, UniqueFd socket);

  // Does what can be done now, and returns whether the input has ended and all of it is written.
  // It waits only for the destination.
  absl::StatusOr<bool> Step();
  // What Step waits for, besides `wake`.
  std::vector<pollfd> Interests() const;
  // Finishes the output, wherever it has come to. Once only.
  absl::StatusOr<pipeline::Report> Close();

  Statistics statistics() const;

 private:
  void Read();
  // Returns false if the item must wait.
  absl::StatusOr<bool> Admit(IngestItem& item, Playout& playout);

  const Ends ends_;
  const plan::Request request_;
  const plan::Limits limits_;
  const std::function<void()> wake_;
  IngestQueue queue_;
  std::atomic<int> connections_ = 0;

  // What the reading thread has found.
  mutable Mutex mutex_;
  std::unique_ptr<const ChannelPlan> channel_plan_ GUARDED_BY(mutex_);
  absl::Status input_failure_ GUARDED_BY(mutex_);
  plan::Notes input_notes_ GUARDED_BY(mutex_);

  std::unique_ptr<Playout> playout_;
  // Null when no video is encoded.
  std::unique_ptr<VideoTaskGroup> video_tasks_;
  std::optional<IngestItem> next_;
  uint64_t steps_held_back_ = 0;
  bool ended_ = false;
  std::jthread reader_;
};

}  // namespace transcoded::channel
