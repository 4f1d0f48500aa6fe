#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "codec/package/header_copy.h"
#include "codec/package/presentation.h"
#include "codec/package/segment_muxer.h"

namespace transcoded::package {

// Where all the tracks of a live output are cut.
struct Cut {
  Micros time{0};
  // A frame this little before `time` belongs after it.
  Micros slack{0};
  // The frame before the cut may stay for this long after it, if the next one comes no sooner.
  Micros hold{0};
  // Otherwise it ends a part.
  bool ends_segment = false;
  bool ends_period = false;
  // Only with `ends_segment`: nothing follows the packets that wait, and the video need not last as
  // long as the audio.
  bool finishing = false;
};

// One track's part, or its segment where there are no parts.
struct TrackChunk {
  // Only with the first of a period.
  std::vector<uint8_t> init;
  // Empty for video that has finished.
  std::vector<uint8_t> bytes;
  std::string codec;
  // In the track's time base.
  int64_t start = 0;
  int64_t end = 0;
  bool independent = false;
  // It has frames that were shown before.
  bool repeats = false;
};

// Holds one track's packets until it is told where to cut them. A track that pauses is filled, so
// that players never meet a hole. Used by one thread at a time.
class LiveTrack {
 public:
  struct Waiting {
    media::PacketPtr packet;
    // Where it stands among the cuts. Unlike the presentation time, this never falls.
    Micros at{0};
  };

  // What a packet costs beyond its data.
  static constexpr int64_t kBytesToHoldPacket = 512;

  explicit LiveTrack(const MediaStream& stream)
      : time_base_(stream.time_base), ts_(stream.ts_segments) {}
  virtual ~LiveTrack() = default;

  // For the periods from the next on.
  void SetHeader(HeaderCopy header) { header_ = std::move(header); }
  // The packet's times are in the stream's time base.
  void Add(media::PacketPtr packet);
  void DropOldest() { Pop(); }
  // `first` says that nothing came before.
  virtual void BeginPeriod(Micros start, bool first) = 0;
  virtual absl::StatusOr<TrackChunk> Take(const Cut& cut) = 0;

  const std::deque<Waiting>& waiting() const { return waiting_; }
  int64_t waiting_bytes() const { return waiting_bytes_; }
  // Where the latest packet stands, and where the last one to be played ends.
  Micros reached() const { return reached_; }
  Micros end() const { return end_; }
  Micros LongestPacket() const;
  // How much of the period's beginning an edit list hides.
  Micros edit() const { return edit_; }
  AVRational time_base() const { return time_base_; }

 protected:
  using Packets = std::vector<media::PacketPtr>;

  virtual Micros Place(const AVPacket& packet) = 0;
  virtual int64_t UsualDuration() const = 0;

  media::PacketPtr Pop();
  // Forgets the times of the packets so far.
  void Rewind();
  void ResetMuxer();
  // Makes the decoding times follow those of the last chunk, and rise.
  void Order(Packets& packets) const;
  // The last packet lasts until `next_dts`.
  absl::StatusOr<TrackChunk> Mux(Packets packets, int64_t next_dts);

  int64_t Ticks(Micros time) const { return ToTicks(time, time_base_); }
  const media::TrackHeader& header() const { return header_.get(); }
  bool ts() const { return ts_; }
  // Unset before the period's first chunk.
  std::optional<int64_t> next_dts() const { return next_dts_; }

 private:
  static constexpr Micros kNever = Micros::min() / 4;

  AVRational time_base_;
  bool ts_;
  HeaderCopy header_;

  std::deque<Waiting> waiting_;
  int64_t waiting_bytes_ = 0;
  Micros reached_ = kNever;
  Micros end_ = kNever;
  Micros longest_packet_{0};
  Micros edit_{0};
  std::unique_ptr<SegmentMuxer> muxer_;
  std::optional<int64_t> next_dts_;
};

// Fills a pause with silence.
class LiveAudio final : public LiveTrack {
 public:
  using LiveTrack::LiveTrack;

  void BeginPeriod(Micros start, bool first) override;
  absl::StatusOr<TrackChunk> Take(const Cut& cut) override;

 private:
  Micros Place(const AVPacket& packet) override { return ToMicros(packet.pts, time_base()); }
  int64_t UsualDuration() const override;
  absl::StatusOr<media::PacketPtr> NextSilence();

  // Where the packets taken so far end.
  int64_t position_ = 0;
  // A packet from before this comes too late.
  int64_t filled_until_ = 0;
  media::PacketPtr silence_;
};

// Fills a pause by repeating the frames since the last keyframe, each for one tick. That shows the
// latest picture, and leaves the decoder ready for the frame that follows it.
class LiveVideo final : public LiveTrack {
 public:
  // A period may begin this long before its first frame, and show nothing meanwhile.
  static constexpr Micros kLongestBlank = std::chrono::milliseconds(250);

  using LiveTrack::LiveTrack;

  // The packets that follow are a new encoder's or source's, and begin with a keyframe.
  void BeginSequence(HeaderCopy header);
  void BeginPeriod(Micros start, bool first) override;
  absl::StatusOr<TrackChunk> Take(const Cut& cut) override;

  bool copied() const { return header().encoder == media::kCopiedVideo; }

 private:
  Micros Place(const AVPacket& packet) override;
  int64_t UsualDuration() const override;
  void Remember(const AVPacket& packet);
  Packets Repeat() const;
  bool NextFrameFollows(const Cut& cut) const;

  // The least time from decoding a keyframe to showing it.
  std::optional<int64_t> delay_;
  Packets gop_;
  int64_t gop_bytes_ = 0;
  // Where the next chunk begins.
  int64_t position_ = 0;
  bool must_repeat_ = false;
};

}  // namespace transcoded::package
