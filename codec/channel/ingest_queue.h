#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <optional>

#include "base/mutex.h"
#include "codec/channel/real_time_detector.h"
#include "codec/media/ffmpeg.h"
#include "codec/media/splice_cue.h"
#include "codec/plan/source_info.h"

namespace transcoded::channel {

// A source's video, for as long as one decoder can follow it.
struct SourceVideo {
  plan::VideoInfo info;
  media::ParametersPtr parameters;
};

// What a channel has taken from its source. Times are on the output's clock.
struct IngestItem {
  enum class Kind {
    // A connection begins, or its video's parameters change.
    kStart,
    // Still as the source coded it.
    kPicture,
    // Audio or a subtitle, ready to be written.
    kAudioOrSubtitle,
    kCue,
    kEnd,
  };

  Kind kind = Kind::kEnd;
  // For kStart, if there is video.
  std::shared_ptr<const SourceVideo> video;
  bool is_slate = false;
  std::optional<media::SpliceCue> cue;
  // The channel's track.
  int track = 0;
  media::PacketPtr packet;
  Micros time{0};
  // On the steady clock.
  Micros arrived{0};
};

// How a source's speed comes about.
enum class Delivery {
  // A file: it can always wait.
  kStored,
  // A pipe or a TCP connection, which can be held back, but may have a camera behind it.
  kStreamed,
  // Datagrams, which are lost unless they are taken.
  kBroadcast,
};

// The bounded queue from the thread that reads the source to the one that writes the output.
// Thread-safe.
class IngestQueue {
 public:
  // `wake` is called whenever the ingest queue stops being empty.
  IngestQueue(Delivery delivery, std::function<void()> wake)
      : delivery_(delivery), wake_(std::move(wake)) {}

  // Waits for room, and so holds the source back. Fails once the ingest queue is closed.
  absl::Status Put(IngestItem item);
  std::optional<IngestItem> Take();
  void Close();

  // Whether waiting would only add delay.
  bool real_time() const;

 private:
  bool IsRealTime() const REQUIRES(mutex_);
  bool HasRoomFor(const IngestItem& item) const REQUIRES(mutex_);

  const Delivery delivery_;
  const std::function<void()> wake_;
  mutable Mutex mutex_;
  std::condition_variable room_;
  std::deque<IngestItem> items_ GUARDED_BY(mutex_);
  size_t bytes_ GUARDED_BY(mutex_) = 0;
  bool closed_ GUARDED_BY(mutex_) = false;
  RealTimeDetector detector_ GUARDED_BY(mutex_);
  // When the last picture came, plus the time for which the source has been held back since.
  std::optional<Micros> waiting_since_ GUARDED_BY(mutex_);
};

}  // namespace transcoded::channel
