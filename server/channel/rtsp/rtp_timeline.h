#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/plan/units.h"

namespace transcoded::channel {

// Puts a session's tracks on one clock. In RTP each has its own, which starts anywhere and wraps,
// and which a cheap camera lets drift, or resets. What they share is the order in which their
// frames arrive, so the others are kept in step with the first track by that. Pure.
class RtpTimeline {
 public:
  void AddTrack(AVRational time_base) { tracks_.push_back({.time_base = time_base}); }

  // The frame's time in its track's time base. Unset for one that is to be left out, since its
  // track has run ahead.
  std::optional<int64_t> Place(int index, uint32_t timestamp, Micros arrival);

  // Takes an RTCP packet. The sender's reports in them count only until Align.
  void NoteReport(int track, media::Bytes packet);

  // Called once, after a second or so. Returns, for each track, what to add to the times that it
  // has been given so far.
  std::vector<int64_t> Align();

  // Whether a clock has been reset, or has drifted enough to be corrected.
  bool repaired() const { return repaired_; }

 private:
  struct Report {
    Micros wall_clock;
    uint32_t timestamp;
  };
  struct Track {
    AVRational time_base;
    // Of its last frame.
    std::optional<uint32_t> timestamp;
    int64_t time = 0;
    Micros arrival{0};
    std::optional<Report> report;
    // Its last few times, and how far it has been seen to reorder them.
    std::deque<int64_t> recent;
    int reordering = 0;
    // The least time from a frame's decoding time to its arrival, in this window.
    std::optional<Micros> lag;
    // By how much that should exceed the first track's.
    Micros skew{0};
    // Frames before this are left out.
    int64_t resumes = INT64_MIN;
  };

  static void MeasureLag(Track& track);
  static std::optional<Micros> WallClockAtZero(const Track& track);
  void CorrectDrift();

  std::vector<Track> tracks_;
  // The latest time of the first track.
  Micros frontier_{0};
  std::optional<Micros> window_start_;
  bool repaired_ = false;
};

}  // namespace transcoded::channel
