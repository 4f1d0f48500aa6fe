#pragma once

namespace transcoded::fleet {

// Tells from a task's heartbeats whether it spends its time waiting for its input. It takes two in
// a row to say so, since a healthy read is sometimes caught in the act. Pure; not thread-safe.
class StallDetector {
 public:
  void Observe(bool waiting) {
    fraction_ = (fraction_ + (waiting ? 1 : 0)) / 2;
    stalled_ = fraction_ > (stalled_ ? 0.3 : 0.7);
  }

  bool stalled() const { return stalled_; }

 private:
  double fraction_ = 0;  // Of the recent heartbeats, each weighing twice the one before.
  bool stalled_ = false;
};

}  // namespace transcoded::fleet
