#pragma once

#include <poll.h>

#include <list>
#include <memory>
#include <thread>

#include "base/mutex.h"
#include "codec/channel/ingest.h"
#include "codec/channel/video_task_group.h"

namespace transcoded::channel {

// One live transcode, but for the decoding and encoding of its video:
//
//   sources → ingest → switcher → ingest queue → video tasks, in other processes → playout →
//   writers
//                         slate ─┘        └─→ audio ─────────────────────────────────┘
//
// Each source is read by a thread of its own, and another plays the slate. Everything else happens
// on the one thread that calls it.
class LiveChannel {
 public:
  // Both must outlive the channel, which cancels the tracker when it is destroyed.
  struct Feed {
    LiveSource& source;
    media::ProgressTracker& tracker;
  };

  struct Options {
    // The first is preferred.
    std::vector<Feed> feeds;
    std::vector<plan::Request> requests;
    WriterFactory make_writer;
    plan::Limits limits;
    // A stored channel's follows the wall clock.
    Switcher::Options switching;
    // A writer cannot hold the channel back, so a file is played in real time.
    bool wants_real_time = false;
  };

  struct Statistics {
    std::vector<Ingest::Statistics> sources;
    // As the switcher tells it.
    int on_air = Switcher::kNobody;
    bool lacks_video = false;
    int64_t frames = 0;
    int64_t dropped_frames = 0;
    Micros position{0};
    plan::Notes notes;
  };

  // `wake` is called, on any thread, when Step has more to do.
  LiveChannel(Options options, std::function<void()> wake);
  ~LiveChannel();

  // Null until a source has been seen.
  const ChannelPlan* channel_plan() const { return switcher_.channel_plan(); }
  // Once there is a channel plan. Until then nothing is written.
  void Start(int video_tasks);
  absl::Status Attach(int task, const std::vector<int>& encodes, UniqueFd socket);
  // Ends the input here. What has been read is still written.
  void FinishInput();

  // Does what can be done now, and returns whether the input has ended and all of it is written.
  // It waits only for the writers.
  absl::StatusOr<bool> Step();
  // What Step waits for, besides `wake`.
  std::vector<pollfd> Interests() const;
  // Call one of these, once. They end the outputs, wherever they have come to. The report is of the
  // first.
  absl::StatusOr<pipeline::Report> Close();
  absl::Status Suspend();

  Statistics statistics() const;
  // Rises for as long as every source is being read or waited for, or is held back.
  uint64_t CountSteps();

 private:
  // Runs it on a thread of its own. Its failure is the channel's.
  std::jthread Launch(std::function<absl::Status(std::stop_token)> body);
  absl::Status Read();
  // Returns false if the item must wait.
  absl::StatusOr<bool> Admit(IngestItem& item, Playout& playout);

  const Options options_;
  const std::function<void()> wake_;
  IngestQueue queue_;
  Switcher switcher_;
  std::list<Ingest> ingests_;

  mutable Mutex mutex_;
  absl::Status input_failure_ GUARDED_BY(mutex_);

  std::unique_ptr<Playout> playout_;
  // Null when no video is encoded.
  std::unique_ptr<VideoTaskGroup> video_tasks_;
  std::optional<IngestItem> next_;
  uint64_t steps_ = 0;
  // By feed: its tracker's steps when all had last moved.
  std::vector<uint64_t> feed_steps_;
  bool ended_ = false;
  std::jthread reader_;
};

}  // namespace transcoded::channel
