#pragma once

#include <deque>
#include <map>
#include <optional>

#include "codec/channel/channel_plan.h"
#include "codec/channel/frame_aligner.h"
#include "codec/channel/wall_clock.h"
#include "codec/pipeline/task_output.h"

namespace transcoded::channel {

// Gives one of a channel's outputs its video and its other tracks, in order. Audio waits a little
// for its pictures, but no picture ever waits for audio. Used by one thread.
class Interleaver {
 public:
  // The plan and the clock must outlive this. The clock is null unless the source keeps real time.
  Interleaver(const ChannelPlan& channel_plan, size_t output,
              std::unique_ptr<media::OutputWriter> writer, const WallClock* clock);

  // A source or the slate begins. `video` is null when the channel has none.
  absl::Status StartSource(const AVCodecParameters* video, bool is_slate);
  // Each of these takes all that the channel has, and picks what the output uses.
  absl::Status SetEncoders(const std::map<int, live::EncoderOpened>& encoders);
  absl::Status AddEncoded(const AlignedFrames& frames);
  // Audio, a subtitle, or the source's picture.
  absl::Status AddUnencoded(int channel_track, const AVPacket& packet);
  absl::Status AddCue(const media::SpliceCue& cue);
  // Writes the audio and subtitles that wait.
  absl::Status Drain() { return WriteUnencoded(Micros::max()); }

  absl::Status Finish();
  absl::Status Suspend();

  // Its files and duration are known once it is finished.
  const pipeline::Report& report() const { return output_.report(); }
  int64_t frames() const { return frames_; }
  Micros position() const { return tracker_.position(); }

 private:
  struct Video {
    media::ParametersPtr parameters;
    // The parameter sets in the output's header.
    std::vector<uint8_t> announced;
    // They have changed at some time, so keyframes bring their own.
    bool in_band = false;
  };

  bool IsEncoded() const { return !layout_.encodes.empty(); }
  absl::Status SetVideo(size_t variant, const AVCodecParameters& parameters);
  absl::Status OpenOrResume();
  absl::Status WritePicture(size_t variant, media::PacketPtr packet);
  absl::Status WriteUnencoded(Micros until);
  absl::Status WriteOldest(int track, std::deque<media::PacketPtr>& waiting);
  Micros TimeOf(int track, const AVPacket& packet) const;

  const plan::ChannelLayout::Output& layout_;
  const plan::Plan& plan_;
  const WallClock* clock_;
  media::ProgressTracker tracker_;
  // Owned by `output_`.
  media::OutputWriter& writer_;
  pipeline::TaskOutput output_;
  media::VariantHeaders headers_;
  // By variant.
  std::vector<Video> videos_;
  // By the output's track.
  std::map<int, std::deque<media::PacketPtr>> unencoded_;
  bool open_ = false;
  bool must_resume_ = false;
  // A copy leaves out the slate, and a codec that it cannot take.
  bool paused_ = false;
  // A copy's audio waits for a source's first picture, with which a file or a push may begin.
  bool awaits_picture_ = false;
  Micros pictures_until_ = Micros::min();
  int64_t frames_ = 0;
};

}  // namespace transcoded::channel
