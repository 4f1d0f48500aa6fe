#include "codec/channel/cue_schedule.h"

#include <algorithm>

#include "codec/media/ts_clock.h"

namespace transcoded::channel {
namespace {

using CueKind = media::SpliceCue::Kind;

constexpr size_t kMostCues = 64;
// A message repeats another only within so long, since a sender may start its clock again.
constexpr Micros kLatestRepeat = std::chrono::seconds(10);
// For one that does not say.
constexpr Micros kLongestBreak = std::chrono::minutes(10);

// The 33-bit clock shows the same every 26 hours, and the nearest such time is meant.
Micros TimeUntil(int64_t pts, Micros source_time) {
  const int64_t now = ToTicks(source_time, media::kTsTimeBase);
  return ToMicros(media::TsDistance(now, pts), media::kTsTimeBase);
}

}  // namespace

void CueSchedule::Add(media::SpliceMessage message, Micros now, Micros offset) {
  if (message.cancels) {
    const auto withdrawn = [&](const media::SpliceMessage& other) {
      return other.cue.event_id == message.cue.event_id;
    };
    std::erase_if(waiting_, [&](const auto& entry) { return withdrawn(entry.second); });
    std::erase_if(seen_, withdrawn);
    return;
  }
  // One that comes too late takes effect at the next frame. The slack keeps rounding from moving a
  // cue past its frame.
  const Micros ahead = message.pts ? TimeUntil(*message.pts, now - offset) : Micros(0);
  message.cue.time = now + std::max(ahead - kRoundingSlack, Micros(1));
  if (IsRepeat(message) || waiting_.size() >= kMostCues) return;
  waiting_.emplace(message.cue.time, std::move(message));
}

bool CueSchedule::IsRepeat(const media::SpliceMessage& message) {
  const auto same = [&](const media::SpliceMessage& other) {
    return other.cue.event_id == message.cue.event_id && other.cue.kind == message.cue.kind &&
           other.pts == message.pts && message.cue.time - other.cue.time < kLatestRepeat;
  };
  if (std::ranges::any_of(seen_, same)) return true;
  seen_.push_back(message);
  if (seen_.size() > kMostCues) seen_.pop_front();
  return false;
}

std::optional<uint32_t> CueSchedule::CloseBreak() {
  std::erase_if(waiting_, [](const auto& entry) { return entry.second.cue.section.empty(); });
  return std::exchange(open_break_, std::nullopt);
}

std::vector<media::SpliceCue> CueSchedule::TakeUntil(Micros time) {
  std::vector<media::SpliceCue> due;
  while (!waiting_.empty() && waiting_.begin()->first <= time) {
    media::SpliceMessage message = std::move(waiting_.extract(waiting_.begin()).mapped());
    media::SpliceCue& cue = message.cue;
    if (cue.kind == CueKind::kIn) {
      // The end of a break need not have the ID of its beginning, and may follow a planned end.
      if (!open_break_) cue.kind = CueKind::kOther;
      cue.event_id = CloseBreak().value_or(cue.event_id);
    } else if (cue.kind == CueKind::kOut && open_break_ &&
               cue.time + kRoundingSlack < break_ends_) {
      cue.kind = CueKind::kOther;  // As an advertisement within a break is.
    } else if (cue.kind == CueKind::kOut) {
      if (const std::optional<uint32_t> earlier = CloseBreak())
        due.push_back({CueKind::kIn, *earlier, cue.time});
      open_break_ = cue.event_id;
      break_ends_ = cue.time + cue.duration.value_or(kLongestBreak);
      if (message.returns_by_itself)
        waiting_.emplace(break_ends_,
                         media::SpliceMessage{{CueKind::kIn, cue.event_id, break_ends_}});
    }
    due.push_back(std::move(cue));
  }
  return due;
}

}  // namespace transcoded::channel
