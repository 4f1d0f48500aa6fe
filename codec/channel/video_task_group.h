#pragma once

#include <poll.h>

#include <deque>
#include <set>
#include <vector>

#include "base/unique_fd.h"
#include "codec/channel/ingest_queue.h"
#include "codec/channel/lateness_clock.h"
#include "codec/channel/playout.h"
#include "codec/plan/notes.h"

namespace transcoded::channel {

// The video tasks of a channel. All get the same pictures, a few at a time, so that waiting happens
// in the ingest queue, where its age can be judged. When one is lost, all start again from the last
// GOP, which is kept here. Used by one thread; nothing here blocks but the playout.
class VideoTaskGroup {
 public:
  VideoTaskGroup(const ChannelPlan& channel_plan, Playout& playout, int tasks);

  // Takes the place of any earlier task of that number. `encodes` are the layout's.
  absl::Status Attach(int task, const std::vector<int>& encodes, UniqueFd socket);

  // Only when idle.
  absl::Status StartSequence(std::shared_ptr<const SourceVideo> video);
  // Only when it has room. With `real_time`, a picture that is too late gets less effort.
  void Give(const IngestItem& picture, bool real_time);
  // Only when it has room. The first frame from that time on becomes a keyframe.
  void PutKeyframeAt(Micros time);
  // It is idle once every picture has come back.
  void EndSequence();

  absl::Status Pump();
  void AddInterests(std::vector<pollfd>& interests) const;

  bool idle() const { return !video_; }
  bool HasRoom() const;
  int64_t dropped_frames() const { return dropped_frames_; }
  const plan::Notes& notes() const { return notes_; }
  // Names the decoder and the converter.
  void Describe(pipeline::Report& report) const;

 private:
  struct TaskLink {
    UniqueFd socket;
    std::vector<int> encodes;
    live::LinkReader reader;
    std::vector<uint8_t> unsent;
    int pictures_in_flight = 0;
    // It has given back a picture of this sequence, so its decoder and encoders exist.
    bool started = false;
    bool ended = false;
  };

  live::Effort ChooseEffort(const AVPacket& packet, Micros lateness);
  void ForgetOldPictures();
  void Forget(size_t count);
  bool IsRunning() const;
  bool TasksHaveRoom() const;
  absl::Status BeginIfDue();
  absl::Status Begin();
  void SendWhatFits();
  void Flush(TaskLink& link);
  absl::Status Receive(TaskLink& link);
  absl::Status Handle(TaskLink& link, live::LinkMessage message);
  void Lose(TaskLink& link);

  const ChannelPlan& channel_plan_;
  Playout& playout_;
  std::vector<TaskLink> links_;
  std::shared_ptr<const SourceVideo> video_;
  int sequence_ = 0;
  bool must_begin_ = false;
  bool ending_ = false;
  bool end_sent_ = false;
  LatenessClock lateness_;

  // From a keyframe at or before the last frame written. The first `sent_` have gone out.
  std::deque<live::SourcePicture> kept_;
  size_t sent_ = 0;
  size_t kept_bytes_ = 0;
  int kept_keyframes_ = 0;
  // Those that may not have been written yet.
  std::set<Micros> forced_keyframes_;

  bool awaits_keyframe_ = false;
  bool skipping_ = false;
  // Pictures shown before this lean on ones that were skipped.
  int64_t decodable_from_ = INT64_MIN;
  int64_t dropped_frames_ = 0;
  std::vector<std::string> decoders_;
  std::string converter_;
  plan::Notes notes_;
};

}  // namespace transcoded::channel
