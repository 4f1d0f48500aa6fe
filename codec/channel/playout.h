#pragma once

#include <deque>
#include <map>
#include <optional>

#include "codec/channel/channel_plan.h"
#include "codec/live/link.h"
#include "codec/pipeline/task_output.h"

namespace transcoded {

// Writes a channel's output. A frame is written once every rendition has it and all before it, so
// that all can go on from the same place. Audio waits a little for its pictures, but no picture
// ever waits for audio. Used by one thread.
class Playout {
 public:
  // Both must outlive this.
  Playout(const ChannelPlan& channel_plan, Destination& destination);

  // The source has started, or started again. Null when it has no video.
  absl::Status StartSource(const AVCodecParameters* video);
  // Forgets the pictures that are not written yet, and the encoders.
  void StartSequence();

  absl::Status Add(EncoderOpened encoder);
  absl::Status Add(EncodedPicture picture);
  // Audio, a subtitle, or the source's picture for the variants that copy it.
  absl::Status AddUnencoded(int track, PacketPtr packet);
  // Writes all that waits.
  absl::Status Drain();
  absl::Status Finish(Report& report);

  bool has_encoders() const { return encoders_awaited_ == 0; }
  // The last encoded frame's time.
  std::optional<int64_t> written_until() const { return written_until_; }
  int64_t frames() const { return frames_; }
  Micros position() const { return tracker_.position(); }

 private:
  struct Video {
    ParametersPtr parameters;
    // The parameter sets in the output's header.
    std::vector<uint8_t> announced;
    // They have changed at some time, so keyframes bring their own.
    bool in_band = false;
    std::deque<EncodedPicture> waiting;
  };

  absl::Status OpenOrResume();
  std::optional<int64_t> NextCut(bool all) const;
  absl::Status WriteFrames(bool all);
  absl::Status WritePicture(size_t variant, PacketPtr packet);
  absl::Status WriteUnencoded(Micros until);
  absl::Status WriteOldest(int track, std::deque<PacketPtr>& waiting);
  Micros TimeOf(int track, const AVPacket& packet) const;

  const ChannelPlan& channel_plan_;
  const Plan& plan_;
  const std::vector<int> encoded_;
  ProgressTracker tracker_;
  OutputWriter* writer_ = nullptr;
  TaskOutput output_;
  VariantHeaders headers_;
  // By output.
  std::vector<Video> videos_;
  // By track.
  std::map<int, std::deque<PacketPtr>> unencoded_;
  size_t encoders_awaited_;
  bool open_ = false;
  bool must_resume_ = false;
  std::optional<int64_t> written_until_;
  int64_t frames_ = 0;
};

}  // namespace transcoded
