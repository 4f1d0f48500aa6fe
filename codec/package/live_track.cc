#include "codec/package/live_track.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "codec/package/silence.h"

namespace transcoded::package {
namespace {

// Of a longer GOP, only the beginning is repeated.
constexpr size_t kMostRepeatedFrames = 600;
constexpr int64_t kMostRepeatedBytes = 32 << 20;
// The output's first audio may begin this early, for the decoder's sake.
constexpr Micros kLongestRunUp = std::chrono::milliseconds(250);

}  // namespace

Micros LiveTrack::LongestPacket() const {
  return std::max(longest_packet_, ToMicros(UsualDuration(), time_base_));
}

void LiveTrack::Add(media::PacketPtr packet) {
  if (packet->duration <= 0) packet->duration = UsualDuration();
  reached_ = std::max(Place(*packet), reached_ + Micros(1));
  end_ = std::max(end_, ToMicros(packet->pts + packet->duration, time_base_));
  longest_packet_ = std::max(longest_packet_, ToMicros(packet->duration, time_base_));
  waiting_bytes_ += packet->size + kBytesToHoldPacket;
  waiting_.push_back({std::move(packet), reached_});
}

media::PacketPtr LiveTrack::Pop() {
  media::PacketPtr packet = std::move(waiting_.front().packet);
  waiting_.pop_front();
  waiting_bytes_ -= packet->size + kBytesToHoldPacket;
  return packet;
}

void LiveTrack::Rewind() { reached_ = end_ = kNever; }

void LiveTrack::ResetMuxer() {
  muxer_.reset();
  next_dts_.reset();
  edit_ = Micros(0);
  if (waiting_.empty() || ts_) return;
  const AVPacket& first = *waiting_.front().packet;
  if (header().encoder == media::kCopiedVideo || first.pts < 0) {
    edit_ = ToMicros(std::max<int64_t>(first.pts, 0) - first.dts, time_base_);
  }
}

void LiveTrack::Order(Packets& packets) const {
  if (next_dts_) packets.front()->dts = *next_dts_;
  for (size_t i = 1; i < packets.size(); ++i) {
    packets[i]->dts = std::max(packets[i]->dts, packets[i - 1]->dts + 1);
  }
  for (const media::PacketPtr& packet : packets) packet->pts = std::max(packet->pts, packet->dts);
}

absl::StatusOr<TrackChunk> LiveTrack::Mux(Packets packets, int64_t next_dts) {
  if (!muxer_) {
    media::TrackHeader own = header();
    own.time_base = time_base_;
    ASSIGN_OR_RETURN(muxer_, SegmentMuxer::Open(own, ts_, packets.front()->pts));
  }
  const bool independent = media::IsKeyframe(*packets.front());
  const int64_t last_end = std::max(next_dts, packets.back()->dts + 1);
  next_dts_ = last_end;
  for (size_t i = 0; i < packets.size(); ++i) {
    const int64_t next = i + 1 < packets.size() ? packets[i + 1]->dts : last_end;
    packets[i]->duration = next - packets[i]->dts;
    RETURN_IF_ERROR(muxer_->Write(std::move(packets[i])));
  }
  ASSIGN_OR_RETURN(SegmentMuxer::Output files, muxer_->Cut());
  return TrackChunk{.init = std::move(files.init),
                    .bytes = std::move(files.segment),
                    .codec = muxer_->codec(),
                    .independent = independent};
}

int64_t LiveAudio::UsualDuration() const {
  constexpr int kAacFrame = 1024;
  return header().parameters->frame_size > 0 ? header().parameters->frame_size : kAacFrame;
}

void LiveAudio::BeginPeriod(Micros start, bool first) {
  ResetMuxer();
  position_ = Ticks(start);
  filled_until_ = first ? Ticks(start - kLongestRunUp) : position_;
}

absl::StatusOr<media::PacketPtr> LiveAudio::NextSilence() {
  if (!silence_) {
    ASSIGN_OR_RETURN(silence_, SilentPacket(*header().parameters));
  }
  media::PacketPtr packet = media::ClonePacket(*silence_);
  packet->pts = position_;
  filled_until_ = position_ + packet->duration;
  return packet;
}

absl::StatusOr<TrackChunk> LiveAudio::Take(const Cut& cut) {
  Packets packets;
  int64_t next = 0;
  for (;;) {
    const AVPacket* const own = waiting().empty() ? nullptr : waiting().front().packet.get();
    if (own != nullptr && own->pts + own->duration / 2 < filled_until_) {
      Pop();
      continue;
    }
    // A hole of less than a frame only makes the packet before it last longer.
    const bool follows =
        own != nullptr && own->pts < position_ + std::max(own->duration, UsualDuration());
    next = follows ? own->pts : position_;
    // The output does not end with a sliver of silence.
    const int64_t excused = cut.finishing && cut.ends_period && !follows ? UsualDuration() : 0;
    if (!packets.empty() && next + excused >= Ticks(cut.time)) break;
    ASSIGN_OR_RETURN(media::PacketPtr packet,
                     follows ? absl::StatusOr<media::PacketPtr>(Pop()) : NextSilence());
    position_ = packet->pts + packet->duration;
    packet->dts = packet->pts;
    packet->flags |= AV_PKT_FLAG_KEY;
    packets.push_back(std::move(packet));
  }
  if (const std::optional<int64_t> first = next_dts()) packets.front()->pts = *first;
  Order(packets);
  const int64_t start = std::max<int64_t>(packets.front()->pts, 0);
  const int64_t end = std::max({next, packets.back()->dts + 1, start + 1});
  ASSIGN_OR_RETURN(TrackChunk chunk, Mux(std::move(packets), end));
  chunk.start = start;
  chunk.end = end;
  return chunk;
}

int64_t LiveVideo::UsualDuration() const {
  if (!IsPositive(header().frame_rate)) return 1;
  return std::max<int64_t>(av_rescale_q(1, av_inv_q(header().frame_rate), time_base()), 1);
}

Micros LiveVideo::Place(const AVPacket& packet) {
  const int64_t delay = packet.pts - packet.dts;
  if (!media::IsKeyframe(packet)) {
    return ToMicros(std::min(packet.pts, packet.dts + delay_.value_or(0)), time_base());
  }
  delay_ = std::min(delay_.value_or(delay), delay);
  return ToMicros(packet.pts, time_base());
}

void LiveVideo::BeginSequence(HeaderCopy header) {
  SetHeader(std::move(header));
  Rewind();
  delay_.reset();
  gop_.clear();
}

void LiveVideo::BeginPeriod(Micros start, bool /*first*/) {
  ResetMuxer();
  position_ = Ticks(start);
  must_repeat_ = waiting().empty() || waiting().front().at > start + kLongestBlank;
  if (waiting().empty()) return;
  AVPacket& first = *waiting().front().packet;
  if (must_repeat_) {
    Remember(first);
    return;
  }
  // It is late, and its time has been filled already.
  if (position_ > 0 && first.pts < position_) first.pts = first.dts = position_;
  position_ = std::max(position_, first.pts);
  // hls.js places a period by its first decoding time and ignores edit lists, so the reordering
  // delay would leave a hole at each discontinuity. The first frames are decoded in haste instead.
  // A copy's cannot be, since some of its frames may be shown before its first.
  if (!copied() && !ts()) first.dts = first.pts;
}

void LiveVideo::Remember(const AVPacket& packet) {
  if (media::IsKeyframe(packet)) {
    gop_.clear();
    gop_bytes_ = 0;
  } else if (gop_.empty() || packet.pts < gop_.front()->pts || gop_.size() >= kMostRepeatedFrames ||
             gop_bytes_ > kMostRepeatedBytes) {
    // A frame that is shown before its keyframe needs the GOP before.
    return;
  }
  gop_.push_back(media::ClonePacket(packet));
  gop_bytes_ += packet.size;
}

LiveTrack::Packets LiveVideo::Repeat() const {
  std::vector<int64_t> times;
  for (const media::PacketPtr& packet : gop_) times.push_back(packet->pts);
  std::ranges::sort(times);
  const int64_t start = next_dts().value_or(position_);
  int64_t delay = 0;
  Packets packets;
  for (const media::PacketPtr& shown : gop_) {
    media::PacketPtr packet = media::ClonePacket(*shown);
    packet->dts = start + std::ssize(packets);
    packet->pts = start + (std::ranges::lower_bound(times, shown->pts) - times.begin());
    delay = std::max(delay, packet->dts - packet->pts);
    packets.push_back(std::move(packet));
  }
  for (const media::PacketPtr& packet : packets) packet->pts += delay;
  return packets;
}

// Encoded video promises that each segment begins with a keyframe.
bool LiveVideo::NextFrameFollows(const Cut& cut) const {
  return !waiting().empty() && waiting().front().at <= cut.time + cut.hold &&
         (!cut.ends_segment || copied() || media::IsKeyframe(*waiting().front().packet));
}

absl::StatusOr<TrackChunk> LiveVideo::Take(const Cut& cut) {
  if (cut.finishing && waiting().empty() && next_dts()) return TrackChunk{};
  const auto has_more = [&] {
    return !waiting().empty() && (cut.ends_period || waiting().front().at < cut.time - cut.slack);
  };
  const bool repeats = !gop_.empty() && (must_repeat_ || !has_more());
  Packets packets = repeats ? Repeat() : Packets();
  while (has_more() || (packets.empty() && !waiting().empty())) {
    packets.push_back(Pop());
    Remember(*packets.back());
  }
  if (packets.empty()) return Error(kInternal, "a live segment would have no video");
  Order(packets);

  int64_t until = Ticks(cut.time);
  if (cut.finishing && waiting().empty() && Ticks(end()) > position_) {
    until = std::min(until, Ticks(end()));
  }
  until = std::max(until, position_ + 1);
  must_repeat_ = !NextFrameFollows(cut);
  int64_t next = must_repeat_ ? until : waiting().front().packet->dts;
  if (cut.ends_period) {
    const auto shown_last = std::ranges::max_element(
        packets, {}, [](const media::PacketPtr& packet) { return packet->pts; });
    next = packets.back()->dts + until - (*shown_last)->pts;
  }
  ASSIGN_OR_RETURN(TrackChunk chunk, Mux(std::move(packets), next));
  chunk.start = std::exchange(position_, until);
  chunk.end = until;
  chunk.repeats = repeats;
  return chunk;
}

}  // namespace transcoded::package
