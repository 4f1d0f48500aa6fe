#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "codec/media/scte35.h"

namespace transcoded::channel {

// Holds SCTE-35 messages until their time is near, since they come early, more than once, and may
// be withdrawn. Pure.
class CueSchedule {
 public:
  // `now` is how far the stream has come on the output's clock, and `offset` leads from the
  // source's clock to that one.
  void Add(media::SpliceMessage message, Micros now, Micros offset);
  // Gives those up to that time, in order.
  std::vector<media::SpliceCue> TakeUntil(Micros time);

 private:
  bool IsRepeat(const media::SpliceMessage& message);
  // Forgets the break that is on air, with its planned end. Returns its event.
  std::optional<uint32_t> CloseBreak();

  std::multimap<Micros, media::SpliceMessage> waiting_;
  std::deque<media::SpliceMessage> seen_;
  // The event that began the break which is on air, and when that should end.
  std::optional<uint32_t> open_break_;
  Micros break_ends_{0};
};

}  // namespace transcoded::channel
