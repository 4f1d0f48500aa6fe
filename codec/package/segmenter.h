#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "codec/package/presentation.h"
#include "codec/package/segment_muxer.h"

namespace transcoded::package {

// Cuts one video or audio track into segment files, at the first keyframe of each interval, unless
// that would leave a sliver at the end. When live it removes the files that have expired. Used by
// one thread at a time.
class Segmenter {
 public:
  // The plan and the destination must outlive it.
  Segmenter(MediaStream stream, const plan::PackagePlan& plan, media::Destination& destination);

  // The header that the next period begins with. No later cut falls among the packets given so far.
  absl::Status SetHeader(const media::TrackHeader& header);
  // The next keyframe at or after `time` begins period `number`.
  void BeginPeriod(int64_t number, Micros time) { next_period_ = {number, time}; }
  // The last segment must outlast the time that an edit list hides. This tells of another track's,
  // so that both are cut alike. It does nothing where segments have no edit list.
  void AllowForEditList(Micros edit);
  Micros longest_edit() const { return longest_edit_; }

  absl::Status Write(media::PacketPtr packet);
  absl::Status Finish();

  const MediaStream& stream() const { return stream_; }
  // The segment being filled. Its number is zero before the first packet.
  const Segment& current() const { return current_; }
  int64_t bytes() const { return bytes_; }

 private:
  struct PeriodStart {
    int64_t number;
    Micros time;
  };

  bool MayBegin(const AVPacket& packet) const;
  bool BeginsPeriod(const AVPacket& packet) const;
  bool IsDue(const AVPacket& packet) const;
  bool MayLeaveSliver() const;
  absl::Status TakeWaiting(bool may_cut);
  absl::Status TakeAllWaitingUncut();
  absl::Status WriteHeld(std::optional<int64_t> next_dts);
  bool AvoidsEditList() const;
  absl::Status BeginSegment(AVPacket& first, bool new_period);
  absl::Status EndSegment(int64_t end);
  absl::Status Expire(Micros window);

  MediaStream stream_;
  const plan::PackagePlan& plan_;
  media::Destination& destination_;
  media::TrackHeader header_;
  media::ParametersPtr parameters_;
  std::unique_ptr<SegmentMuxer> muxer_;
  std::optional<PeriodStart> next_period_;
  // Its duration is not known until the next one comes.
  media::PacketPtr held_;
  // Those after `held_`. A cut before the first waits until they outlast the longest edit.
  std::deque<media::PacketPtr> waiting_;
  Micros longest_edit_{0};
  Segment current_;
  int64_t end_ = 0;
  // No longer listed, but a player may still ask for them.
  std::deque<Segment> unlisted_;
  int64_t bytes_ = 0;
};

}  // namespace transcoded::package
