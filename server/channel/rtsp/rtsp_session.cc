#include "server/channel/rtsp/rtsp_session.h"

#include <algorithm>

#include "base/status_macros.h"
#include "server/channel/frame_rate.h"

namespace transcoded::channel {
namespace {

// A camera that watches a still scene may send keyframes this seldom.
constexpr Micros kLongestWaitForKeyframe = std::chrono::seconds(60);
constexpr Micros kLongestMeasuring = std::chrono::seconds(2);
constexpr size_t kMostMeasuredBytes = 32 << 20;
constexpr size_t kMostMeasuredFrames = 10'000;

}  // namespace

RtspSession::RtspSession(RtspConnection connection, std::vector<Track> tracks, KeepAlive keep_alive,
                         SourceNotes& notes)
    : connection_(std::move(connection)),
      tracks_(std::move(tracks)),
      keep_alive_(std::move(keep_alive)),
      notes_(notes),
      next_keep_alive_(SteadyMicros() + keep_alive_.interval) {
  for (const Track& track : tracks_) timeline_.AddTrack(track.depacketizer->track().time_base);
}

RtspSession::~RtspSession() {
  connection_.AllowUntil(SteadyMicros() + kRetryPause);
  // A camera has few sessions to give, but closing the connection frees this one soon enough.
  connection_.Send("TEARDOWN", keep_alive_.uri).IgnoreError();
}

absl::StatusOr<std::vector<const PulledTrack*>> RtspSession::Begin() {
  for (const Micros deadline = SteadyMicros() + kLongestWaitForKeyframe; !begun_;) {
    RETURN_IF_ERROR(ReadMedia());
    if (SteadyMicros() > deadline) {
      return Error(kRemoteUnavailable, connection_.origin() + " sends no keyframe");
    }
  }
  std::vector<int64_t> times;
  const Micros deadline = SteadyMicros() + kLongestMeasuring;
  bytes_read_ = 0;
  for (size_t seen = 0;;) {
    for (; seen < waiting_.size(); ++seen) {
      if (waiting_[seen]->stream_index == 0) times.push_back(waiting_[seen]->pts);
    }
    if (times.size() >= kFramesToMeasure || SteadyMicros() > deadline ||
        bytes_read_ > kMostMeasuredBytes || seen > kMostMeasuredFrames) {
      break;
    }
    RETURN_IF_ERROR(ReadMedia());
  }
  const std::vector<int64_t> shifts = timeline_.Align();
  for (const media::PacketPtr& frame : waiting_) frame->pts += shifts[frame->stream_index];
  if (PulledTrack& first = tracks_.front().depacketizer->track();
      first.parameters->codec_type == AVMEDIA_TYPE_VIDEO) {
    first.frame_rate = RateOfTimes(std::move(times), first.time_base);
  }
  std::vector<const PulledTrack*> described;
  described.reserve(tracks_.size());
  for (const Track& track : tracks_) described.push_back(&track.depacketizer->track());
  return described;
}

absl::StatusOr<media::PacketPtr> RtspSession::Next() {
  for (const Micros deadline = SteadyMicros() + kLongestWaitForKeyframe; waiting_.empty();) {
    RETURN_IF_ERROR(ReadMedia());
    if (waiting_.empty() && SteadyMicros() > deadline) {
      return Error(kRemoteUnavailable, connection_.origin() + " sends no whole frame");
    }
  }
  media::PacketPtr frame = std::move(waiting_.front());
  waiting_.pop_front();
  return frame;
}

absl::Status RtspSession::ReadMedia() {
  // Replies and reports alone are silence.
  connection_.AllowUntil(SteadyMicros() + (begun_ ? kLongestSilence : kFirstContactTime));
  while (true) {
    if (SteadyMicros() >= next_keep_alive_) {
      next_keep_alive_ = SteadyMicros() + keep_alive_.interval;
      RETURN_IF_ERROR(connection_.Send(keep_alive_.method, keep_alive_.uri));
    }
    ASSIGN_OR_RETURN(const RtspMessage message, connection_.Receive());
    if (connection_.AcceptChallenge(message)) {
      next_keep_alive_ = std::min(next_keep_alive_, SteadyMicros() + kRetryPause);
    }
    bytes_read_ += message.body.size();
    for (int track = 0; track < std::ssize(tracks_); ++track) {
      const media::Bytes bytes = media::BytesOf(message.body);
      if (message.channel == tracks_[track].channel + 1) timeline_.NoteReport(track, bytes);
      if (message.channel != tracks_[track].channel) continue;
      const std::optional<RtpPacket> packet = RtpPacket::Read(bytes);
      if (packet) CheckSequence(tracks_[track], packet->sequence);
      if (packet && packet->payload_type == tracks_[track].payload_type) {
        return AddFrames(track, *packet);
      }
    }
  }
}

// TCP loses nothing, but a camera whose buffer is full does.
void RtspSession::CheckSequence(Track& track, uint16_t sequence) {
  const std::optional<uint16_t> last = std::exchange(track.last_sequence, sequence);
  if (begun_ && last && static_cast<uint16_t>(sequence - *last) > 1) {
    notes_.Warn(plan::Warning::kInputDamaged,
                "the source left out some of its packets; what could be read was kept");
  }
}

absl::Status RtspSession::AddFrames(int track, const RtpPacket& packet) {
  std::vector<media::PacketPtr> frames;
  RETURN_IF_ERROR(tracks_[track].depacketizer->Push(packet, frames));
  for (media::PacketPtr& frame : frames) {
    if (!(begun_ |= track == 0)) break;
    const std::optional<int64_t> time =
        timeline_.Place(track, static_cast<uint32_t>(frame->pts), SteadyMicros());
    if (!time) continue;
    frame->stream_index = track;
    frame->pts = *time;
    waiting_.push_back(std::move(frame));
  }
  if (!frames.empty() && timeline_.repaired()) {
    notes_.Warn(plan::Warning::kTimestampsRepaired,
                "the source's clocks leap or drift apart; the output's tracks were kept in step");
  }
  return absl::OkStatus();
}

}  // namespace transcoded::channel
