#pragma once

#include <deque>
#include <vector>

#include "codec/media/audio_conformer.h"

namespace transcoded::media {

// Puts the channels of several tracks side by side, each at its own time. A track that pauses, or
// has ended, is silent. Times are counted in the output's samples. Used by one thread.
class AudioJoiner {
 public:
  // `channels` has each track's count; they add up to at most eight. The frames name no layout.
  AudioJoiner(const std::vector<int>& channels, int sample_rate, AudioConformer::Sink sink);
  AudioJoiner(const AudioJoiner&) = delete;
  AudioJoiner& operator=(const AudioJoiner&) = delete;

  absl::Status Push(size_t member, const AVFrame& frame, int64_t time);
  absl::Status Flush();

 private:
  struct Member {
    int channels = 0;
    std::unique_ptr<AudioConformer> conformer;
    std::deque<AvFramePtr> waiting;
  };

  // Of the first waiting frames; a member that has none is silent.
  absl::Status JoinNext();

  int sample_rate_;
  int channels_ = 0;
  AudioConformer::Sink sink_;
  std::deque<Member> members_;
};

}  // namespace transcoded::media
