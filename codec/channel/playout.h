#pragma once

#include <deque>
#include <map>
#include <optional>

#include "codec/channel/channel_plan.h"
#include "codec/live/link.h"
#include "codec/pipeline/task_output.h"

namespace transcoded::channel {

// Writes a channel's output. A frame is written once every rendition has it and all before it, so
// that all can go on from the same place. Audio waits a little for its pictures, but no picture
// ever waits for audio. Used by one thread.
class Playout {
 public:
  // Both must outlive this.
  Playout(const ChannelPlan& channel_plan, media::Destination& destination);

  // The source has started, or started again. Null when it has no video.
  absl::Status StartSource(const AVCodecParameters* video);
  // Forgets the pictures that are not written yet, and the encoders.
  void StartSequence();

  absl::Status Add(live::EncoderOpened encoder);
  absl::Status Add(live::EncodedPicture picture);
  // Audio, a subtitle, or the source's picture for the variants that copy it.
  absl::Status AddUnencoded(int track, media::PacketPtr packet);
  // Writes all that waits.
  absl::Status Drain();
  absl::Status Finish(pipeline::Report& report);

  bool has_encoders() const { return encoders_awaited_ == 0; }
  // The last encoded frame's time.
  std::optional<int64_t> written_until() const { return written_until_; }
  int64_t frames() const { return frames_; }
  Micros position() const { return tracker_.position(); }

 private:
  struct Video {
    media::ParametersPtr parameters;
    // The parameter sets in the output's header.
    std::vector<uint8_t> announced;
    // They have changed at some time, so keyframes bring their own.
    bool in_band = false;
    std::deque<live::EncodedPicture> waiting;
  };

  absl::Status OpenOrResume();
  std::optional<int64_t> NextCut(bool all) const;
  absl::Status WriteFrames(bool all);
  absl::Status WritePicture(size_t variant, media::PacketPtr packet);
  absl::Status WriteUnencoded(Micros until);
  absl::Status WriteOldest(int track, std::deque<media::PacketPtr>& waiting);
  Micros TimeOf(int track, const AVPacket& packet) const;

  const ChannelPlan& channel_plan_;
  const plan::Plan& plan_;
  const std::vector<int> encoded_;
  media::ProgressTracker tracker_;
  media::OutputWriter* writer_ = nullptr;
  pipeline::TaskOutput output_;
  media::VariantHeaders headers_;
  // By variant.
  std::vector<Video> videos_;
  // By track.
  std::map<int, std::deque<media::PacketPtr>> unencoded_;
  size_t encoders_awaited_;
  bool open_ = false;
  bool must_resume_ = false;
  std::optional<int64_t> written_until_;
  int64_t frames_ = 0;
};

}  // namespace transcoded::channel
