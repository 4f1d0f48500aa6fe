#pragma once

#include <deque>
#include <vector>

#include "codec/h264/picture.h"
#include "codec/h264/stream_format.h"
#include "codec/stage/stages.h"

namespace transcoded::h264 {

// Takes frames in, gives each its kind and its references, and finds how much later frames depend
// on each macroblock. Its kernels are short, and run on the task's own queue.
class Lookahead {
 public:
  // An IDR or P-frame, and the B-frames before it, in the order of decoding.
  using Group = std::vector<PicturePtr>;

  Lookahead(nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings,
            const StreamFormat& format);
  Lookahead(const Lookahead&) = delete;
  Lookahead& operator=(const Lookahead&) = delete;
  ~Lookahead();

  absl::Status Open();
  absl::Status Add(const stage::Frame& frame, stage::Encoder::Timing timing);
  // No more frames will come.
  absl::Status End();

  // The next group if enough is known of what follows it, or else an empty one. It may be coded
  // once the queue's work so far is done.
  absl::StatusOr<Group> Take();

  // Those that Take will give.
  const std::deque<Group>& groups() const { return groups_; }
  bool ended() const { return ended_; }

 private:
  // A scan compares each new frame with the one before it.
  absl::Status StartScan();
  absl::Status FinishScan();
  absl::Status FormGroups();
  // Zero if that depends on frames to come.
  size_t NextGroupSize() const;
  bool IsKeyframe(const Picture& picture) const;
  Group Arrange(const std::vector<PicturePtr>& shown);
  absl::Status Analyse(const Group& group);

  nvidia::GpuQueue& gpu_queue_;
  const plan::EncoderSettings& settings_;
  const StreamFormat& format_;
  nvidia::GpuQueue::Buffer device_costs_;
  nvidia::GpuQueue::Buffer host_costs_;
  nvidia::CudaEvent scan_done_;

  // A frame passes through these in turn.
  std::vector<PicturePtr> unscanned_;
  std::vector<PicturePtr> scanning_;
  std::deque<PicturePtr> scanned_;
  std::deque<Group> groups_;

  int64_t frames_ = 0;
  bool ended_ = false;
  PicturePtr last_scanned_;
  double last_inter_share_ = 1;
  // The first picture of the last group.
  PicturePtr last_anchor_;
  int64_t last_keyframe_ = 0;
};

}  // namespace transcoded::h264
