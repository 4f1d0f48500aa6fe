#include "codec/package/segmenter.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace transcoded {

Segmenter::Segmenter(MediaStream stream, const PackagePlan& plan, Destination& destination)
    : stream_(std::move(stream)), plan_(plan), destination_(destination) {}

absl::Status Segmenter::SetHeader(const TrackHeader& header) {
  ASSIGN_OR_RETURN(parameters_, CopyParameters(*header.parameters));
  header_ = header;
  header_.parameters = parameters_.get();
  header_.time_base = stream_.time_base;
  return absl::OkStatus();
}

absl::Status Segmenter::Write(PacketPtr packet) {
  const Micros time = ToMicros(packet->pts, stream_.time_base);
  const bool may_begin = IsKeyframe(*packet) || stream_.kind == TrackKind::kAudio;
  if (!held_ && !may_begin) return absl::OkStatus();
  const bool new_period = may_begin && next_period_ && time >= next_period_->time;
  const bool due = IntervalAt(time, plan_.segment_duration) >
                   IntervalAt(stream_.StartOf(current_), plan_.segment_duration);
  if (!held_) {
    RETURN_IF_ERROR(BeginSegment(*packet, new_period));
  } else {
    if (AvoidsEditList()) packet->dts = std::max(packet->dts, held_->dts + 1);
    RETURN_IF_ERROR(WriteHeld(packet->dts));
    if (may_begin && (new_period || due) && packet->pts > current_.start) {
      RETURN_IF_ERROR(EndSegment(packet->pts));
      RETURN_IF_ERROR(BeginSegment(*packet, new_period));
    }
  }
  end_ = std::max(end_, packet->pts + packet->duration);
  held_ = std::move(packet);
  return absl::OkStatus();
}

absl::Status Segmenter::Finish() {
  if (!held_) return absl::OkStatus();
  RETURN_IF_ERROR(WriteHeld(std::nullopt));
  return EndSegment(std::max(end_, current_.start + 1));
}

absl::Status Segmenter::WriteHeld(std::optional<int64_t> next_dts) {
  if (next_dts && *next_dts > held_->dts) held_->duration = *next_dts - held_->dts;
  return muxer_->Write(std::move(held_));
}

// hls.js places a period by its first decoding time and ignores edit lists, so the reordering delay
// would leave a hole at each discontinuity. A period's first pictures are decoded in haste instead.
// A copy cannot be, since some of its pictures may be shown before its first.
bool Segmenter::AvoidsEditList() const {
  return plan_.window && !stream_.ts_segments && stream_.kind == TrackKind::kVideo &&
         header_.encoder != kCopiedVideo;
}

absl::Status Segmenter::BeginSegment(AVPacket& first, bool new_period) {
  ++current_.number;
  current_.start = std::max<int64_t>(first.pts, 0);
  if (new_period && next_period_) {
    current_.period = next_period_->number;
    current_.period_start = stream_.StartOf(current_);
    next_period_.reset();
  } else if (muxer_) {
    return absl::OkStatus();
  }
  if (AvoidsEditList()) first.dts = first.pts;
  ASSIGN_OR_RETURN(muxer_, SegmentMuxer::Open(header_, stream_.ts_segments, first.pts));
  return absl::OkStatus();
}

absl::Status Segmenter::EndSegment(int64_t end) {
  ASSIGN_OR_RETURN(const SegmentMuxer::Output files, muxer_->Cut());
  if (!files.init.empty()) {
    RETURN_IF_ERROR(destination_.Replace(stream_.InitName(current_.period), files.init));
  }
  RETURN_IF_ERROR(destination_.Replace(stream_.SegmentName(current_.number), files.segment));
  current_.duration = end - current_.start;
  current_.bytes = std::ssize(files.segment);
  bytes_ += current_.bytes + std::ssize(files.init);

  const Micros duration = ToMicros(current_.duration, stream_.time_base);
  stream_.codec = muxer_->codec();
  stream_.segments.push_back(current_);
  stream_.longest_segment = std::max(stream_.longest_segment, duration);
  stream_.bitrate.Add(duration, current_.bytes);
  return plan_.window ? Expire(*plan_.window) : absl::OkStatus();
}

absl::Status Segmenter::Expire(Micros window) {
  std::deque<Segment>& listed = stream_.segments;
  const Micros end = stream_.EndOf(listed.back());
  while (end - stream_.EndOf(listed.front()) >= window) {
    unlisted_.push_back(listed.front());
    listed.pop_front();
  }
  // RFC 8216 keeps a segment for as long as a playlist that listed it takes to play.
  while (!unlisted_.empty() &&
         end - stream_.EndOf(unlisted_.front()) >= 2 * window + plan_.segment_duration) {
    const Segment expired = unlisted_.front();
    unlisted_.pop_front();
    RETURN_IF_ERROR(destination_.Remove(stream_.SegmentName(expired.number)));
    const Segment& oldest = unlisted_.empty() ? listed.front() : unlisted_.front();
    if (oldest.period != expired.period && !stream_.ts_segments) {
      RETURN_IF_ERROR(destination_.Remove(stream_.InitName(expired.period)));
    }
  }
  return absl::OkStatus();
}

}  // namespace transcoded
