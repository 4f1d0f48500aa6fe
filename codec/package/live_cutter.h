#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "absl/time/time.h"
#include "codec/media/splice_cue.h"
#include "codec/package/live_track.h"

namespace transcoded::package {

// The same part or segment of every track.
struct Chunk {
  bool begins_period = false;
  // With that, if it has changed: the time of day at which the output's clock was zero.
  std::optional<absl::Time> clock_zero;
  // Only with a segment's first chunk.
  std::vector<media::SpliceCue> cues;
  bool ends_segment = false;
  // By stream.
  std::vector<TrackChunk> tracks;
};

// Decides where a live output's parts, segments and periods end, and cuts all its tracks there. No
// segment is longer than the target duration, whatever the tracks do. Used by one thread at a time.
class LiveCutter {
 public:
  using Sink = std::function<absl::Status(Chunk)>;

  // The streams' video comes first. `target` is that of the playlists which are carried on, if any.
  LiveCutter(const plan::PackagePlan& plan, std::span<const MediaStream> streams,
             std::optional<std::chrono::seconds> target, Sink sink);

  // Both take a header for each stream, and `clock_zero` only from a source that keeps real time.
  absl::Status Open(std::span<const media::TrackHeader> headers,
                    std::optional<absl::Time> clock_zero);
  absl::Status Resume(std::span<const media::TrackHeader> headers,
                      std::optional<absl::Time> clock_zero);
  // The packet's times are in the stream's time base.
  absl::Status Write(size_t stream, media::PacketPtr packet);
  // A segment is to begin with the first keyframe from its time on.
  void AddCue(const media::SpliceCue& cue);
  // Cuts what is left. `for_good` says that no other run will add to it.
  absl::Status End(bool for_good);

  // These are settled before the sink is given the end of the first segment.
  std::chrono::seconds target() const { return target_.value_or(std::chrono::seconds(0)); }
  Micros PartTarget(size_t stream) const;

 private:
  // A header that waits for its first frame.
  struct NextSequence {
    HeaderCopy header;
    std::vector<media::PacketPtr> packets;
  };

  LiveTrack& lead() const { return *tracks_.front(); }
  bool IsCopy() const { return !videos_.empty() && videos_.front().copied(); }
  absl::Status AwaitSequence(std::span<const media::TrackHeader> headers,
                             std::optional<absl::Time> clock_zero);
  void WriteVideo(size_t stream, media::PacketPtr packet);
  void WriteAudio(LiveTrack& track, media::PacketPtr packet);
  void AllowForLateness(const LiveTrack& track);
  Micros Newest() const;
  Micros PausedUntil() const;

  absl::Status BeginPeriodIfDue(bool wait_for_audio);
  absl::Status BeginPeriod(Micros start, bool new_sequence);
  Micros EndOfPeriod(Micros next_start) const;
  absl::Status EndPeriod(Micros end, bool for_good);

  Micros Limit() const;
  Micros LeastRemainder() const;
  bool IsDue(Micros keyframe) const;
  std::optional<Cut> NextCut(std::optional<Micros> end) const;
  Cut ForcedCut(std::optional<Micros> last_keyframe) const;
  bool IsReady(const Cut& cut) const;
  absl::Status Make(const Cut& cut);

  Micros segment_duration_;
  std::optional<Micros> part_duration_;
  // How far a frame's time may be from a part's end, and count as on it.
  Micros part_slack_{0};
  std::optional<std::chrono::seconds> target_;
  Sink sink_;
  std::deque<LiveVideo> videos_;
  std::deque<LiveAudio> audio_;
  // By stream.
  std::vector<LiveTrack*> tracks_;

  // By video; empty unless a discontinuity waits for its keyframes.
  std::vector<NextSequence> next_;
  int64_t next_bytes_ = 0;
  bool resumed_ = false;
  // Where the audio went on after a discontinuity that the video has not reached.
  std::optional<Micros> audio_resumed_at_;
  std::optional<absl::Time> clock_zero_;
  bool real_time_ = false;
  // A track that is further behind the others has paused.
  Micros patience_{0};
  // In the order of their times.
  std::deque<media::SpliceCue> cues_;

  bool open_ = false;
  // What the next chunk begins as.
  Chunk chunk_;
  Micros segment_start_{0};
  // Of the first track, which at the output's beginning may be a little later.
  Micros lead_start_{0};
  bool began_on_keyframe_ = true;
  // The last cut.
  Micros position_{0};
};

}  // namespace transcoded::package
