#pragma once

#include <atomic>
#include <cstdint>

#include "base/errors.h"
#include "codec/plan/units.h"

namespace transcoded::media {

// How another thread watches a task, and stops it. Thread-safe.
class ProgressTracker {
 public:
  // Tells a watchdog how long a step may take.
  enum class Activity { kWorking, kEncodingInSoftware, kWaitingForPeer };

  // Reports an activity for as long as it lives.
  class Doing {
   public:
    Doing(ProgressTracker& tracker, Activity activity)
        : tracker_(tracker), before_(tracker.activity_.exchange(activity)) {}
    Doing(const Doing&) = delete;
    Doing& operator=(const Doing&) = delete;
    ~Doing() {
      ++tracker_.steps_;
      tracker_.activity_ = before_;
    }

   private:
    ProgressTracker& tracker_;
    Activity before_;
  };

  void Cancel() { cancelled_ = true; }

  // A sign of life from the task. Fails once the task is cancelled.
  absl::Status Step() {
    ++steps_;
    return cancelled_ ? Error(kCancelled, "the transcode was cancelled") : absl::OkStatus();
  }

  void CountFrame() { ++frames_; }
  void SetPosition(Micros position) { position_ = position; }

  uint64_t steps() const { return steps_; }
  Activity activity() const { return activity_; }
  int64_t frames() const { return frames_; }
  Micros position() const { return position_; }

 private:
  std::atomic<bool> cancelled_ = false;
  std::atomic<uint64_t> steps_ = 0;
  std::atomic<Activity> activity_ = Activity::kWorking;
  std::atomic<int64_t> frames_ = 0;
  std::atomic<Micros> position_ = Micros(0);
};

}  // namespace transcoded::media
