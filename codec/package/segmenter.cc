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
  ASSIGN_OR_RETURN(parameters_, media::CopyParameters(*header.parameters));
  header_ = header;
  header_.parameters = parameters_.get();
  header_.time_base = stream_.time_base;
  return absl::OkStatus();
}

void Segmenter::AllowForEditList(Micros edit) {
  if (!stream_.ts_segments) longest_edit_ = std::max(longest_edit_, edit);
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

bool Segmenter::IsDue(const AVPacket& packet) const {
  return MayBegin(packet) &&
         IntervalAt(ToMicros(packet.pts, stream_.time_base), plan_.segment_duration) >
             IntervalAt(stream_.StartOf(current_), plan_.segment_duration);
}

// hls.js ignores the edit list that the browser applies, so it looks for each segment that much too
// late. It takes a last segment that is no longer than that for a gap, and never ends.
bool Segmenter::MayLeaveSliver() const {
  const AVPacket& first = *waiting_.front();
  return held_ && IsDue(first) && waiting_.size() < kMostWaitingAtCut &&
         ToMicros(end_ - first.pts, stream_.time_base) < longest_edit_ + kMarginOverEdit;
}

absl::Status Segmenter::TakeWaiting(bool may_cut) {
  media::PacketPtr packet = std::move(waiting_.front());
  waiting_.pop_front();
  if (!held_) {
    RETURN_IF_ERROR(BeginSegment(*packet));
  } else {
    RETURN_IF_ERROR(WriteHeld(packet->dts));
    if (may_cut && IsDue(*packet) && packet->pts > current_.start) {
      RETURN_IF_ERROR(EndSegment(packet->pts));
      RETURN_IF_ERROR(BeginSegment(*packet));
    }
  }
  held_ = std::move(packet);
  return absl::OkStatus();
}

absl::Status Segmenter::Finish() {
  if (!held_) return absl::OkStatus();
  while (!waiting_.empty()) RETURN_IF_ERROR(TakeWaiting(/*may_cut=*/false));
  RETURN_IF_ERROR(WriteHeld(std::nullopt));
  return EndSegment(std::max(end_, current_.start + 1));
}

absl::Status Segmenter::WriteHeld(std::optional<int64_t> next_dts) {
  if (next_dts && *next_dts > held_->dts) held_->duration = *next_dts - held_->dts;
  return muxer_->Write(std::move(held_));
}

absl::Status Segmenter::BeginSegment(const AVPacket& first) {
  ++current_.number;
  current_.start = std::max<int64_t>(first.pts, 0);
  if (muxer_) return absl::OkStatus();
  AllowForEditList(ToMicros(current_.start - first.dts, stream_.time_base));
  ASSIGN_OR_RETURN(muxer_, SegmentMuxer::Open(header_, stream_.ts_segments, first.pts));
  return absl::OkStatus();
}

absl::Status Segmenter::EndSegment(int64_t end) {
  ASSIGN_OR_RETURN(const SegmentMuxer::Output files, muxer_->Cut());
  if (!files.init.empty()) {
    RETURN_IF_ERROR(destination_.Replace(stream_.InitName(), files.init));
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
  return absl::OkStatus();
}

}  // namespace transcoded::package
