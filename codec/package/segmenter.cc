#include "codec/package/segmenter.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "codec/package/first_frame.h"

namespace transcoded::package {
namespace {

// By how much the last segment must outlast the edit. hls.js asks for 4 ms.
constexpr Micros kMarginOverEdit = std::chrono::milliseconds(5);
// With so many the cut is made anyway. Only an edit of seconds, or times that stand still, need it.
constexpr size_t kMostWaitingAtCut = 256;

}  // namespace

Segmenter::Segmenter(MediaStream stream, const plan::PackagePlan& plan,
                     media::Destination& destination)
    : stream_(std::move(stream)), plan_(plan), destination_(destination) {}

absl::Status Segmenter::SetHeader(const media::TrackHeader& header) {
  RETURN_IF_ERROR(TakeAllWaitingUncut());
  ASSIGN_OR_RETURN(parameters_, media::CopyParameters(*header.parameters));
  header_ = header;
  header_.parameters = parameters_.get();
  header_.time_base = stream_.time_base;
  return absl::OkStatus();
}

void Segmenter::AllowForEditList(Micros edit) {
  if (!stream_.ts_segments && !AvoidsEditList()) longest_edit_ = std::max(longest_edit_, edit);
}

absl::Status Segmenter::Write(media::PacketPtr packet) {
  if (!held_ && !MayBegin(*packet)) return absl::OkStatus();
  end_ = std::max(end_, packet->pts + packet->duration);
  waiting_.push_back(std::move(packet));
  while (!waiting_.empty() && !MayLeaveSliver()) RETURN_IF_ERROR(TakeWaiting(/*may_cut=*/true));
  return absl::OkStatus();
}

bool Segmenter::MayBegin(const AVPacket& packet) const {
  return media::IsKeyframe(packet) || stream_.kind == plan::TrackKind::kAudio;
}

bool Segmenter::BeginsPeriod(const AVPacket& packet) const {
  return MayBegin(packet) && next_period_ &&
         ToMicros(packet.pts, stream_.time_base) >= next_period_->time;
}

bool Segmenter::IsDue(const AVPacket& packet) const {
  return MayBegin(packet) &&
         IntervalAt(ToMicros(packet.pts, stream_.time_base), plan_.segment_duration) >
             IntervalAt(stream_.StartOf(current_), plan_.segment_duration);
}

// hls.js ignores the edit list that the browser applies, so it looks for each segment that much too
// late. It takes a last segment that is no longer than that for a gap, and never ends.
bool Segmenter::MayLeaveSliver() const {
  const AVPacket& first = *waiting_.front();
  return held_ && IsDue(first) && !BeginsPeriod(first) && waiting_.size() < kMostWaitingAtCut &&
         ToMicros(end_ - first.pts, stream_.time_base) < longest_edit_ + kMarginOverEdit;
}

absl::Status Segmenter::TakeWaiting(bool may_cut) {
  media::PacketPtr packet = std::move(waiting_.front());
  waiting_.pop_front();
  const bool new_period = BeginsPeriod(*packet);
  if (!held_) {
    RETURN_IF_ERROR(BeginSegment(*packet, new_period));
  } else {
    if (AvoidsEditList()) packet->dts = std::max(packet->dts, held_->dts + 1);
    RETURN_IF_ERROR(WriteHeld(packet->dts));
    if (may_cut && (new_period || IsDue(*packet)) && packet->pts > current_.start) {
      RETURN_IF_ERROR(EndSegment(packet->pts));
      RETURN_IF_ERROR(BeginSegment(*packet, new_period));
    }
  }
  held_ = std::move(packet);
  return absl::OkStatus();
}

absl::Status Segmenter::TakeAllWaitingUncut() {
  while (!waiting_.empty()) RETURN_IF_ERROR(TakeWaiting(/*may_cut=*/false));
  return absl::OkStatus();
}

absl::Status Segmenter::Finish() {
  if (!held_) return absl::OkStatus();
  RETURN_IF_ERROR(TakeAllWaitingUncut());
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
  return plan_.window && !stream_.ts_segments && stream_.kind == plan::TrackKind::kVideo &&
         header_.encoder != media::kCopiedVideo;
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
  AllowForEditList(ToMicros(current_.start - first.dts, stream_.time_base));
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
  if (plan_.iframe_playlists)
    current_.first_frame_bytes = BytesThroughFirstFrame(files.segment, stream_.ts_segments);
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

}  // namespace transcoded::package
