#pragma once

#include <functional>
#include <list>
#include <map>
#include <vector>

#include "codec/channel/interleaver.h"

namespace transcoded::channel {

// Makes the writer of one of the plan's outputs. The plan and the clock outlive the writer.
using WriterFactory = std::function<std::unique_ptr<media::OutputWriter>(
    const ChannelPlan& channel_plan, size_t output, const WallClock& clock)>;

// Hands what a channel has encoded or copied to each output that uses it. Used by one thread.
class Playout {
 public:
  // The plan and the clock must outlive this. Only with `tells_time` are outputs told the time of
  // day.
  Playout(const ChannelPlan& channel_plan, const WriterFactory& make_writer, const WallClock& clock,
          bool tells_time);

  // A source or the slate begins. `video` is null when the channel has none.
  absl::Status StartSource(const AVCodecParameters* video, bool is_slate);
  // Forgets the pictures that are not written yet, and the encoders.
  void StartSequence();

  absl::Status Add(live::EncoderOpened encoder);
  absl::Status Add(live::EncodedPicture picture);
  // Audio, a subtitle, or the source's picture for the outputs that copy it.
  absl::Status AddUnencoded(int track, const AVPacket& packet);
  absl::Status AddCue(const media::SpliceCue& cue);
  // Writes all that waits.
  absl::Status Drain();
  // Each ends every output, even if one fails.
  absl::Status Finish();
  absl::Status Suspend();

  bool has_encoders() const { return encoders_.size() == layout_.encodes.size(); }
  // By branch, the last encoded frame's time in its own time base.
  std::vector<std::optional<int64_t>> written_until() const;
  // The earliest of those. Zero before the first frame.
  Micros all_written_until() const;
  const Interleaver& first_output() const { return outputs_.front(); }
  int64_t frames() const;
  Micros position() const;

 private:
  absl::Status WriteFrames(FrameAligner& aligner, bool all);

  const plan::ChannelLayout& layout_;
  // By branch.
  std::deque<FrameAligner> aligners_;
  std::list<Interleaver> outputs_;
  // By encode: those of this sequence.
  std::map<int, live::EncoderOpened> encoders_;
};

}  // namespace transcoded::channel
