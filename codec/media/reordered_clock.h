#pragma once

#include <deque>
#include <optional>

#include "codec/media/clock.h"
#include "codec/media/ffmpeg.h"

namespace transcoded::media {

// A TrackClock for compressed video, whose packets come in decoding order. The clock follows their
// DTS, which reach a long step a few packets after the PTS do. Those packets wait here until it is
// known whether the step is a pause, which is kept, or a leap, which is removed.
class ReorderedClock {
 public:
  // The arguments are TrackClock's.
  ReorderedClock(Timeline& timeline, AVRational time_base, int64_t usual_step);

  // Its times are in the clock's time base, and may be missing.
  void Add(PacketPtr packet);
  // No packet follows.
  void End();
  // The next packet, on the output's clock. Null while it waits.
  PacketPtr Take();

 private:
  struct Waiting {
    // Its DTS has been placed.
    PacketPtr packet;
    // From its DTS to its PTS, on the input's clock.
    int64_t delay = 0;
    bool placed = false;
  };
  // A picture's PTS on the input's clock and on the output's.
  struct Shown {
    int64_t stated;
    int64_t placed;
  };

  void Place(Waiting& waiting, int64_t pts);
  void PlaceOverdue(Waiting& waiting);
  int64_t TimeAtEnd(const Waiting& waiting);

  Timeline& timeline_;
  const int64_t usual_step_;
  const int64_t longest_pause_;
  TrackClock clock_;
  size_t added_ = 0;
  // From the first packet on, the DTS are far before the PTS.
  bool dts_are_early_ = false;
  std::deque<Waiting> waiting_;
  // Of the pictures placed so far, the last to be shown.
  std::optional<Shown> latest_;
};

}  // namespace transcoded::media
