#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "base/mutex.h"
#include "codec/channel/cue_schedule.h"
#include "codec/channel/slate.h"
#include "codec/channel/wall_clock.h"

namespace transcoded::channel {

// Decides which of a channel's sources is on air, and joins what they give into one steady stream
// in the ingest queue. Sources are numbered from 0, which is preferred. Thread-safe.
class Switcher {
 public:
  static constexpr int kNobody = -1;
  static constexpr int kSlate = -2;

  struct Options {
    // Time that passes without a source passes on the channel's clock too, and a source that falls
    // silent goes off air.
    bool follows_wall_clock = false;
    // Fills that time.
    bool slate = false;
    std::optional<graphics::Image> slate_image;
    bool has_backup = false;
  };

  // The queue must outlive this.
  Switcher(Options options, IngestQueue& queue) : options_(std::move(options)), queue_(queue) {}

  // Puts a source on air if it is its turn, and returns the time at which it is to begin. Its first
  // packet arrived at `arrived`, and it has been there since `connected`, both on the steady clock.
  // The time is unset for the channel's very first packet.
  struct Turn {
    std::optional<Micros> resume;
  };
  absl::StatusOr<std::optional<Turn>> Request(int source, Micros connected, Micros arrived);
  void Release(int source);

  // These two fail with PREEMPTED once the source is off air. The first source announces the plan
  // before its first item.
  absl::Status Announce(int source, std::unique_ptr<const ChannelPlan> channel_plan);
  absl::Status Put(int source, IngestItem item);
  // The arguments are CueSchedule's. A cue holds even if its source goes off air before its time.
  void AddCue(int source, media::SpliceMessage message, Micros now, Micros offset);

  // Takes a silent source off air, and plays the slate. Call it every few milliseconds.
  absl::Status Tick();

  // These never wait for the ingest queue.
  // Null until it is announced. It lives as long as this.
  const ChannelPlan* channel_plan() const { return announced_; }
  int on_air() const { return on_air_; }
  // Where the first track has come to.
  Micros reached() const { return reached_; }
  // Whether the source on air has given no picture for some seconds.
  bool LacksVideo() const;
  const WallClock& clock() const { return clock_; }

 private:
  bool IsTurnOf(int source, Micros connected) const REQUIRES(mutex_);
  absl::Status PlaySlate(Micros until) REQUIRES(mutex_);
  absl::Status Forward(IngestItem item) REQUIRES(mutex_);
  absl::StatusOr<Slate*> MadeSlate() REQUIRES(mutex_);
  absl::Status FillSilentTracks(Micros now) REQUIRES(mutex_);
  // Whether some output can show it.
  bool HasSlate() const;
  // Where the next source or the slate would begin, with no pause.
  Micros Seam() const REQUIRES(mutex_);
  const ChannelPlan& Planned() const { return *announced_; }

  const Options options_;
  IngestQueue& queue_;
  const Micros created_ = SteadyMicros();
  WallClock clock_;
  std::atomic<const ChannelPlan*> announced_ = nullptr;
  std::atomic<int> on_air_ = kNobody;
  std::atomic<Micros> reached_ = Micros::min();
  // By how much the audio of the source on air has gone on without its video.
  std::atomic<Micros> video_pause_ = Micros(0);

  // Held while an item waits for room, so that a source which is held back is not taken for silent.
  Mutex mutex_;
  std::unique_ptr<const ChannelPlan> channel_plan_ GUARDED_BY(mutex_);
  std::unique_ptr<Slate> slate_ GUARDED_BY(mutex_);
  // By track: where it has come to, and where it had when the source on air began.
  std::vector<Micros> ends_ GUARDED_BY(mutex_);
  std::vector<Micros> earlier_ends_ GUARDED_BY(mutex_);
  Micros last_heard_ GUARDED_BY(mutex_){0};
  // Where the source on air began.
  Micros resumed_at_ GUARDED_BY(mutex_){0};
  // By track: how far the stream had come when the source last gave this one anything.
  std::vector<Micros> heard_at_ GUARDED_BY(mutex_);
  CueSchedule cues_ GUARDED_BY(mutex_);
};

}  // namespace transcoded::channel
