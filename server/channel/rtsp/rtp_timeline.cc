#include "server/channel/rtsp/rtp_timeline.h"

#include <algorithm>
#include <functional>

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::channel {
namespace {

// A step back, or one ahead of the time that has passed, of more than this is a reset of the clock.
constexpr Micros kLongestRtpStep = std::chrono::seconds(2);
constexpr Micros kStepAfterReset = std::chrono::milliseconds(30);
// Reports that disagree so much with the order of arrival are wrong.
constexpr Micros kMostReportedSkew = std::chrono::seconds(1);
constexpr Micros kDriftWindow = std::chrono::seconds(10);
constexpr Micros kMostDrift = std::chrono::milliseconds(150);
constexpr size_t kDeepestReordering = 16;

}  // namespace

std::optional<int64_t> RtpTimeline::Place(int index, uint32_t timestamp, Micros arrival) {
  if (window_start_ && arrival - *window_start_ > kDriftWindow) {
    CorrectDrift();
    window_start_ = arrival;
  }
  Track& track = tracks_[index];
  const auto ticks = static_cast<int32_t>(timestamp - track.timestamp.value_or(0));
  const Micros step = ToMicros(ticks, track.time_base);
  if (track.timestamp && step > -kLongestRtpStep &&
      step < arrival - track.arrival + kLongestRtpStep) {
    track.time += ticks;
  } else {
    const int64_t own = track.recent.empty() ? 0 : std::ranges::max(track.recent);
    track.time = std::max(ToTicks(frontier_, track.time_base),
                          own + (track.timestamp ? ToTicks(kStepAfterReset, track.time_base) : 0));
    if (track.timestamp) track.report.reset();
    repaired_ |= track.timestamp.has_value();
  }
  track.timestamp = timestamp;
  track.arrival = arrival;
  MeasureLag(track);
  if (index == 0) frontier_ = std::max(frontier_, ToMicros(track.time, track.time_base));
  return track.time >= track.resumes ? std::optional(track.time) : std::nullopt;
}

// Frames are sent in the order of decoding, and RTP has only the times at which they are shown.
void RtpTimeline::MeasureLag(Track& track) {
  const auto later = std::ranges::count_if(track.recent, [&](int64_t t) { return t > track.time; });
  if (later > track.reordering) {
    track.reordering = static_cast<int>(later);
    track.lag.reset();
  }
  track.recent.push_back(track.time);
  std::vector<int64_t> sorted(track.recent.begin(), track.recent.end());
  if (track.recent.size() > kDeepestReordering) track.recent.pop_front();
  if (std::ssize(sorted) <= track.reordering) return;
  std::ranges::sort(sorted, std::greater());
  const Micros lag = track.arrival - ToMicros(sorted[track.reordering], track.time_base);
  track.lag = std::min(track.lag.value_or(lag), lag);
}

void RtpTimeline::NoteReport(int track, media::Bytes packet) {
  constexpr uint8_t kSenderReport = 200;
  if (packet.size() < 20 || packet[1] != kSenderReport) return;
  const Micros wall_clock = std::chrono::seconds(AV_RB32(&packet[8])) +
                            Micros(int64_t{AV_RB32(&packet[12])} * 1'000'000 >> 32);
  tracks_[track].report = {wall_clock, AV_RB32(&packet[16])};
}

std::optional<Micros> RtpTimeline::WallClockAtZero(const Track& track) {
  if (!track.report || !track.timestamp) return std::nullopt;
  const int64_t reported =
      track.time + static_cast<int32_t>(track.report->timestamp - *track.timestamp);
  return track.report->wall_clock - ToMicros(reported, track.time_base);
}

std::vector<int64_t> RtpTimeline::Align() {
  const Track& first = tracks_.front();
  std::vector<int64_t> shifts(tracks_.size());
  for (size_t index = 1; index < tracks_.size(); ++index) {
    Track& track = tracks_[index];
    if (!track.lag || !first.lag) continue;
    Micros shift = *track.lag - *first.lag;
    const std::optional<Micros> own = WallClockAtZero(track);
    const std::optional<Micros> firsts = WallClockAtZero(first);
    if (own && firsts && std::chrono::abs(shift - (*own - *firsts)) < kMostReportedSkew) {
      track.skew = shift - (*own - *firsts);
      shift -= track.skew;
    }
    shifts[index] = ToTicks(shift, track.time_base);
    track.time += shifts[index];
    track.recent.clear();
  }
  for (Track& track : tracks_) track.lag.reset();
  window_start_ = first.arrival;
  return shifts;
}

void RtpTimeline::CorrectDrift() {
  const Track& first = tracks_.front();
  for (size_t index = 1; index < tracks_.size(); ++index) {
    Track& track = tracks_[index];
    if (!track.lag || !first.lag) continue;
    const Micros drift = *track.lag - *first.lag - track.skew;
    if (std::chrono::abs(drift) < kMostDrift) continue;
    repaired_ = true;
    track.resumes = std::max(track.resumes, track.time + 1);
    track.time += ToTicks(drift, track.time_base);
    track.recent.clear();
  }
  for (Track& track : tracks_) track.lag.reset();
}

}  // namespace transcoded::channel
