#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "codec/shots/thumbnail.h"

namespace transcoded::shots {

// Says of each frame whether a shot begins there: at a hard cut, where the picture returns in a
// fade, or in the middle of a dissolve. The very first frame does not count.
//
// A verdict depends only on kShotHistory frames before its own and kShotLookAhead after
// it. So a detector that starts in the middle of a video soon agrees with one that saw it all.
class ShotDetector {
 public:
  // Frames come in display order. Take the verdicts that are ready after each.
  void Add(const Thumbnail& frame);
  // There are no more frames, so the remaining verdicts are ready.
  void Finish() { finished_ = true; }
  // The verdict on the next frame in turn. Unset until enough frames have followed it.
  std::optional<bool> Next();

 private:
  struct Entry {
    Thumbnail picture;
    // The Difference and the Distance from the frame before. The second is costly, and seldom
    // needed.
    float step = 0;
    std::optional<float> change;
    std::optional<float> dissolve_score;
  };

  // Frames are numbered from the first that was added. One beyond an end stands for that end.
  Entry& At(int64_t frame);
  int64_t end() const { return first_ + std::ssize(window_); }
  float Contrast(int64_t frame) { return At(frame).picture.contrast(); }
  float Brightness(int64_t frame) { return At(frame).picture.brightness(); }
  float Presence(int64_t frame);
  float PeakPresence(int64_t from, int64_t to);
  float DistanceOf(int64_t a, int64_t b) { return Distance(At(a).picture, At(b).picture); }
  float Change(int64_t frame);
  bool IsBlank(int64_t frame);
  bool FollowsBlankOpening(int64_t frame);

  bool IsJump(int64_t frame);
  bool IsLit(int64_t frame);
  bool IsFlash(int64_t frame);
  bool IsCut(int64_t frame);

  bool IsEmerging(int64_t frame);
  bool EndsFade(int64_t frame);

  float ScoreDissolve(int64_t frame, int half_length);
  float DissolveScore(int64_t frame);
  bool IsDissolvePeak(int64_t frame);
  bool CentresDissolve(int64_t frame);

  std::deque<Entry> window_;
  int64_t first_ = 0;
  int64_t next_ = 0;
  bool finished_ = false;
};

}  // namespace transcoded::shots
