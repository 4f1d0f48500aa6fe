#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "server/channel/hls/rendition_reader.h"

namespace transcoded::channel {

// Plays a variant and its audio as one stream: on one clock, across discontinuities, and with each
// packet given when it is due. Used by one thread.
class HlsPlayer {
 public:
  // The variant is first. `abandoned` must outlive this.
  HlsPlayer(std::vector<std::unique_ptr<RenditionReader>> readers, const Abandoned& abandoned);

  // The stream from here on, for as long as its formats stay the same. Null at its end. The result
  // must not outlive this.
  absl::StatusOr<std::unique_ptr<media::ByteSource>> Connect();

  // After a failure, only a new player can go on.
  bool failed() const { return failed_; }
  // The segment of the rendition's latest packet, if it has given any.
  const SegmentName* played(size_t rendition) const { return renditions_[rendition].played.get(); }
  size_t renditions() const { return renditions_.size(); }

 private:
  class Packets;

  struct TrackTime {
    // What its timestamps have lost by wrapping.
    Micros wraps{0};
    // From its own clock, unwrapped, to ours.
    std::optional<Micros> offset;
    // How many new clocks there had been when it took that.
    int64_t leaps = 0;
    // Of its last packet, on ours.
    Micros time{0};
    Micros end{0};
  };
  struct Rendition {
    std::unique_ptr<RenditionReader> reader;
    // Its next packet, with its times on our clock.
    std::optional<HlsPacket> next;
    Micros next_time{0};
    bool ended = false;
    std::vector<TrackTime> clocks;
    // Those of the present connection, and the position there of the first.
    std::shared_ptr<const std::vector<PulledTrack>> tracks;
    int first_track = 0;
    std::shared_ptr<const SegmentName> played;
  };

  absl::Status Refill(Rendition& rendition);
  absl::Status Place(Rendition& rendition);
  absl::Status PrepareConnection();
  absl::StatusOr<media::PacketPtr> Next();
  absl::Status WaitUntilDue(Micros time);

  std::vector<Rendition> renditions_;
  const Abandoned& abandoned_;
  bool failed_ = false;
  // The offset of the track that last met a new clock, and when it did.
  std::optional<Micros> offset_;
  Micros offset_since_{0};
  int64_t leaps_ = 0;
  // The latest time that any packet has been given.
  Micros frontier_{0};
  // The latest time that has been played, and when on the steady clock that was due.
  std::optional<Micros> played_;
  Micros due_{0};
};

}  // namespace transcoded::channel
