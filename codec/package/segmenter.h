#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "codec/package/presentation.h"
#include "codec/package/segment_muxer.h"

namespace transcoded::package {

// Cuts one video or audio track into segment files, at the first keyframe of each interval, unless
// that would leave a sliver at the end. Used by one thread at a time.
class Segmenter {
 public:
  // The plan and the destination must outlive it.
  Segmenter(MediaStream stream, const plan::PackagePlan& plan, media::Destination& destination);

  // Before the first packet.
  absl::Status SetHeader(const media::TrackHeader& header);
  // The last segment must outlast the time that an edit list hides. This tells of another track's,
  // so that both are cut alike. It does nothing where segments have no edit list.
  void AllowForEditList(Micros edit);
  Micros longest_edit() const { return longest_edit_; }

  absl::Status Write(media::PacketPtr packet);
  absl::Status Finish();

  const MediaStream& stream() const { return stream_; }
  int64_t bytes() const { return bytes_; }

 private:
  bool MayBegin(const AVPacket& packet) const;
  bool IsDue(const AVPacket& packet) const;
  bool MayLeaveSliver() const;
  absl::Status TakeWaiting(bool may_cut);
  absl::Status WriteHeld(std::optional<int64_t> next_dts);
  absl::Status BeginSegment(const AVPacket& first);
  absl::Status EndSegment(int64_t end);

  MediaStream stream_;
  const plan::PackagePlan& plan_;
  media::Destination& destination_;
  media::TrackHeader header_;
  media::ParametersPtr parameters_;
  std::unique_ptr<SegmentMuxer> muxer_;
  // Its duration is not known until the next one comes.
  media::PacketPtr held_;
  // Those after `held_`. A cut before the first waits until they outlast the longest edit.
  std::deque<media::PacketPtr> waiting_;
  Micros longest_edit_{0};
  Segment current_;
  int64_t end_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace transcoded::package
