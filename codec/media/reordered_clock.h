#pragma once

#include <deque>

#include "codec/media/clock.h"
#include "codec/media/ffmpeg.h"

namespace transcoded::media {

// A TrackClock for compressed video, whose packets come in decoding order. The clock follows their
// DTS, which reach a long step a few packets after the PTS do. Those packets wait here until it is
// known whether the step is a pause, which is kept, or a leap, which is removed.
class ReorderedClock {
 public:
  // The arguments are TrackClock's.
  ReorderedClock(Timeline& timeline, AVRational time_base, int64_t usual_step)
      : timeline_(timeline), time_base_(time_base), clock_(timeline, time_base, usual_step) {}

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

  void Place(Waiting& waiting, int64_t pts);
  void PlaceUnreached(Waiting& waiting);

  const Timeline& timeline_;
  AVRational time_base_;
  TrackClock clock_;
  std::deque<Waiting> waiting_;
};

}  // namespace transcoded::media
