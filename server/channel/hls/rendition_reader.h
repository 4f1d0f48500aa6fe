#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <thread>

#include "base/mutex.h"
#include "codec/channel/dial.h"
#include "codec/plan/request.h"
#include "server/channel/hls/segment_feed.h"
#include "server/channel/packet_bytes.h"

namespace transcoded::media {
class Demuxer;
}

namespace transcoded::channel {

struct HlsPacket {
  // Any video is first. The pointer changes only when their formats do.
  std::shared_ptr<const std::vector<PulledTrack>> tracks;
  // It has both timestamps, and its index is among `tracks`.
  media::PacketPtr packet;
  // Its track's first after a discontinuity.
  bool after_discontinuity = false;
  std::shared_ptr<const SegmentName> segment;
  // The durations of the segments before its own.
  Micros position{0};
};

// Fetches and demuxes one media playlist on a thread of its own, some segments ahead of the one
// other thread that takes its packets.
class RenditionReader {
 public:
  enum class Wanted { kAll, kVideo, kAudio };

  // `network` and `notes` must outlive it. `language` is that of audio which states none itself.
  static absl::StatusOr<std::unique_ptr<RenditionReader>> Start(
      SegmentFeed::Start start, Wanted wanted, std::string language,
      const remote::NetworkOptions& network, const plan::Limits& limits, SourceNotes& notes);
  ~RenditionReader();

  // Waits for the next packet; unset at the end. A failure comes after the packets before it.
  absl::StatusOr<std::optional<HlsPacket>> Take(const Abandoned& abandoned);

  bool IsDry() const;
  // Whether a live playlist has got further ahead than it was when it was joined.
  bool IsFarAhead() const;
  // If the format changes within a few packets, drops those. Returns whether it did.
  bool SkipToOtherFormat(const std::vector<PulledTrack>& tracks);

 private:
  class Run;

  RenditionReader(SegmentFeed::Start start, Wanted wanted, std::string language,
                  const remote::NetworkOptions& network, const plan::Limits& limits,
                  SourceNotes& notes);

  absl::Status Interruption() const;
  absl::Status ReadAll();
  absl::Status ReadRun(FetchedSegment first);
  // By the demuxer's tracks: their positions among ours, or -1.
  absl::StatusOr<std::vector<int>> Describe(media::Demuxer& demuxer);
  void WarnOfUnreadTracks(const media::Demuxer& demuxer) const;
  void WarnOfLosses(const media::Demuxer& demuxer) const;
  void Enter(const FetchedSegment& segment);
  absl::Status Put(HlsPacket packet);
  Micros Backlog() const REQUIRES(mutex_);

  const Wanted wanted_;
  const std::string language_;
  const plan::Limits limits_;
  SourceNotes& notes_;
  std::atomic<bool> stopping_ = false;

  // The reading thread's own.
  SegmentFeed feed_;
  std::optional<FetchedSegment> next_run_;
  std::shared_ptr<const std::vector<PulledTrack>> tracks_;
  std::shared_ptr<const SegmentName> segment_;
  Micros position_{0};
  Micros segment_end_{0};

  mutable Mutex mutex_;
  std::condition_variable changed_;
  std::deque<HlsPacket> queue_ GUARDED_BY(mutex_);
  size_t queued_bytes_ GUARDED_BY(mutex_) = 0;
  Micros target_duration_ GUARDED_BY(mutex_){0};
  bool live_ GUARDED_BY(mutex_) = false;
  std::optional<absl::Status> outcome_ GUARDED_BY(mutex_);

  std::jthread thread_;
};

}  // namespace transcoded::channel
