#include "server/channel/hls/hls_player.h"

#include <algorithm>
#include <thread>

#include "base/status_macros.h"
#include "codec/media/clock.h"
#include "codec/media/ts_clock.h"

namespace transcoded::channel {
namespace {

// Tracks that meet a discontinuity together are no further apart than this.
constexpr Micros kMostTrackSpread = std::chrono::seconds(3);
constexpr Micros kMostDisagreement = std::chrono::milliseconds(100);
// A variant and its audio are joined some segments apart at the most.
constexpr Micros kMostStartSpread = std::chrono::minutes(1);
// A sender's clock that runs faster than ours would leave us ever further behind.
constexpr int kHurryPercent = 1;

// MPEG-TS and packed audio count in 33 bits, and each reader meets the wrap at a time of its own.
// Returns the whole wraps that make up the difference, or zero if it is something else.
Micros WrapsIn(Micros difference) {
  const int64_t ticks = ToTicks(difference, media::kTsTimeBase);
  const Micros wraps = ToMicros(ticks - media::TsDistance(0, ticks), media::kTsTimeBase);
  return std::chrono::abs(difference - wraps) < kMostStartSpread ? wraps : Micros(0);
}

absl::Status ClocksDiffer() {
  return Error(kRemoteUnavailable, "the playlist's audio and video are on different clocks");
}

}  // namespace

class HlsPlayer::Packets final : public PacketSource {
 public:
  explicit Packets(HlsPlayer& player) : player_(player) {}

  absl::StatusOr<media::PacketPtr> Next() override {
    absl::StatusOr<media::PacketPtr> packet = player_.Next();
    player_.failed_ |= !packet.ok();
    return packet;
  }

 private:
  HlsPlayer& player_;
};

HlsPlayer::HlsPlayer(std::vector<std::unique_ptr<RenditionReader>> readers,
                     const Abandoned& abandoned)
    : abandoned_(abandoned) {
  renditions_.reserve(readers.size());
  for (auto& reader : readers) renditions_.push_back({.reader = std::move(reader)});
}

absl::StatusOr<std::unique_ptr<media::ByteSource>> HlsPlayer::Connect() {
  failed_ = true;
  RETURN_IF_ERROR(PrepareConnection());
  std::vector<const PulledTrack*> tracks;
  for (Rendition& rendition : renditions_) {
    if (!rendition.next) continue;
    rendition.tracks = rendition.next->tracks;
    rendition.first_track = static_cast<int>(tracks.size());
    for (const PulledTrack& track : *rendition.tracks) tracks.push_back(&track);
  }
  if (tracks.empty()) return nullptr;
  ASSIGN_OR_RETURN(auto bytes, BytesOfPackets(tracks, std::make_unique<Packets>(*this)));
  failed_ = false;
  return bytes;
}

absl::Status HlsPlayer::PrepareConnection() {
  for (Rendition& rendition : renditions_) {
    // Both change at one discontinuity, and the later would otherwise end the new connection.
    if (rendition.next && rendition.next->tracks == rendition.tracks &&
        rendition.reader->SkipToOtherFormat(*rendition.tracks)) {
      rendition.next.reset();
    }
    RETURN_IF_ERROR(Refill(rendition));
  }
  if (played_ || !renditions_.front().next) return absl::OkStatus();
  // Audio from before the first picture would only be waited through.
  for (Rendition& audio = renditions_.back();
       audio.next && audio.next_time < renditions_.front().next_time - kMostDisagreement;) {
    audio.next.reset();
    RETURN_IF_ERROR(Refill(audio));
  }
  return absl::OkStatus();
}

absl::Status HlsPlayer::Refill(Rendition& rendition) {
  if (rendition.next || rendition.ended) return absl::OkStatus();
  const bool dry = rendition.reader->IsDry();
  ASSIGN_OR_RETURN(rendition.next, rendition.reader->Take(abandoned_));
  // What comes late is played late, and not in a burst, so the buffer grows by the delay.
  if (dry) due_ = std::max(due_, SteadyMicros());
  rendition.ended = !rendition.next;
  return rendition.ended ? absl::OkStatus() : Place(rendition);
}

absl::Status HlsPlayer::Place(Rendition& rendition) {
  AVPacket& packet = *rendition.next->packet;
  const std::vector<PulledTrack>& tracks = *rendition.next->tracks;
  const AVRational time_base = tracks[packet.stream_index].time_base;
  rendition.clocks.resize(tracks.size());
  TrackTime& clock = rendition.clocks[packet.stream_index];
  const Micros stamped = ToBoundedMicros(packet.dts, time_base);
  if (!offset_) offset_ = -stamped;
  clock.wraps += WrapsIn(frontier_ - *offset_ - stamped - clock.wraps);
  clock.wraps = std::clamp(clock.wraps, -kForEver, kForEver);  // Garbage must not overflow.
  const Micros own = stamped + clock.wraps;
  const Micros as_others = own + *offset_;
  if (!clock.offset && !rendition.next->after_discontinuity) {
    if (std::chrono::abs(as_others - frontier_) > kMostStartSpread) return ClocksDiffer();
    clock.offset = offset_;
    clock.leaps = leaps_;
  } else if (!clock.offset || rendition.next->after_discontinuity ||
             own + *clock.offset < clock.time - media::kLongestStepBack ||
             own + *clock.offset > std::max(frontier_, clock.end) + media::kLongestPause) {
    // The first track to meet a new clock goes on without a gap, and the others keep in step.
    const Micros end = clock.offset ? clock.end : frontier_;
    const bool follows = clock.leaps != leaps_ && as_others > end - kMostTrackSpread &&
                         as_others < frontier_ + kMostTrackSpread;
    if (!follows) {
      offset_ = end - own;
      offset_since_ = end;
      ++leaps_;
    }
    clock.offset = offset_;
    clock.leaps = leaps_;
  }
  const Micros time = own + *clock.offset;
  if (std::chrono::abs(*clock.offset - *offset_) > kMostDisagreement &&
      time > offset_since_ + kMostTrackSpread) {
    return ClocksDiffer();
  }
  const Micros step =
      packet.duration > 0 ? ToBoundedMicros(packet.duration, time_base) : time - clock.time;
  clock.time = rendition.next_time = time;
  clock.end = time + std::clamp(step, Micros(0), media::kLongestPause);
  frontier_ = std::max(frontier_, time);
  packet.pts = av_sat_add64(packet.pts, ToTicks(*clock.offset + clock.wraps, time_base));
  return absl::OkStatus();
}

absl::StatusOr<media::PacketPtr> HlsPlayer::Next() {
  Rendition* earliest = nullptr;
  for (Rendition& rendition : renditions_) {
    RETURN_IF_ERROR(Refill(rendition));
    if (rendition.next && (earliest == nullptr || rendition.next_time < earliest->next_time)) {
      earliest = &rendition;
    }
  }
  if (earliest == nullptr || earliest->next->tracks != earliest->tracks) return nullptr;
  RETURN_IF_ERROR(WaitUntilDue(earliest->next_time));
  HlsPacket next = *std::exchange(earliest->next, std::nullopt);
  earliest->played = std::move(next.segment);
  next.packet->stream_index += earliest->first_track;
  return std::move(next.packet);
}

absl::Status HlsPlayer::WaitUntilDue(Micros time) {
  if (!played_) due_ = SteadyMicros();
  const Micros step = std::max(time - played_.value_or(time), Micros(0));
  played_ = std::max(played_.value_or(time), time);
  due_ += renditions_.front().reader->IsFarAhead() ? step * (100 - kHurryPercent) / 100 : step;
  while (!abandoned_()) {
    if (SteadyMicros() >= due_) return absl::OkStatus();
    std::this_thread::sleep_for(std::min(due_ - SteadyMicros(), kRetryPause / 2));
  }
  return Error(kCancelled, "the source was closed");
}

}  // namespace transcoded::channel
